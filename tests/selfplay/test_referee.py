import numpy as np

from sparring.contract import Observations, Outcomes, Seats, Sensor, Spec
from sparring.selfplay.referee import Referee

SPEC = Spec((Sensor((1,)),), (2,))


class Table:
    """A referee, fed by hand. Team 0 is always at home."""

    def __init__(self, arenas, teams):
        self.arenas, self.teams = arenas, teams
        self.referee = Referee(self)

    def seats(self, behavior):
        return Seats(np.array(self.arenas), np.array(self.teams))

    def ask(self, *slots):
        return self.referee.admit("agent", np.array(slots)).tolist()

    def pay(self, rewards, end=True):
        flags = np.full(len(rewards), end)
        seen, amounts = Observations.blank(SPEC, len(rewards)), np.float32([*rewards.values()])
        outcomes = Outcomes(np.array([*rewards]), amounts, seen, flags, flags & False)
        self.referee.settle("agent", outcomes)
        return self.results()

    def results(self):
        return [(match.score, match.mean_return) for match in self.referee.take_finished()]


def test_with_arenas_the_whole_return_decides_and_not_the_last_reward():
    table = Table([0, 0], [0, 1])
    table.ask(0, 1)
    assert table.pay({0: 5, 1: 0}, end=False) == []
    assert table.ask(0, 1) == []
    assert table.pay({0: -1, 1: 1}) == [(1, 4)]


def test_without_arenas_the_sign_of_the_home_actors_last_reward_decides():
    table = Table([-1] * 4, [0, 1, 0, 0])
    table.ask(0, 1, 2, 3)
    table.pay({0: 5, 1: 0, 2: -5, 3: 5}, end=False)
    table.ask(0, 1, 2, 3)
    assert table.pay({0: -1, 1: 1, 2: 1, 3: 0}) == [(0, 4), (1, -4), (0.5, 5)]


def test_a_match_lasts_until_its_last_actor_and_team_size_gives_no_edge():
    table = Table([0, 0, 0], [0, 0, 1])
    assert table.ask(0, 1, 2) == [0]
    assert table.pay({0: 3}) == []
    assert table.pay({1: 1, 2: 2}) == [(0.5, 2)]
    assert table.ask(0, 1, 2) == [0]


def test_among_three_teams_only_the_best_wins():
    table = Table([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2)
    table.ask(*range(6))
    assert table.pay(dict(enumerate([2, 3, -9, -1, -2, -3]))) == [(0, 2), (1, -1)]


def test_a_match_that_is_dropped_has_no_result_and_leaves_nothing_behind():
    table = Table([0, 0], [0, 1])
    table.ask(0, 1)
    table.pay({0: 9, 1: 0}, end=False)
    assert table.referee.cancel("agent", np.array([1, 0])).tolist() == [0]
    assert table.results() == []
    assert table.ask(0, 1) == [0]
    assert table.pay({0: 0, 1: 1}) == [(0, 0)]


def test_seats_that_appear_later_join_their_match():
    table = Table([0], [7])
    table.ask(0)
    table.arenas, table.teams = [0, 0], [7, -3]
    assert table.ask(1) == []
    assert table.pay({0: 1, 1: 2}) == [(0, 1)]
