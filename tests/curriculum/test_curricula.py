"""The setting environment_parameters, from a run's start to the commands that play it."""

import json
import logging

import pytest

from sparring import load
from sparring.cli.main import main
from sparring.errors import InputError, SparringError
from sparring.selfplay import tournament
from sparring.store.opening import open_checkpoint
from support import dials
from support.conformance import play
from support.csharp_games import GAMES
from support.dotnet import require
from support.run_games import rows, same_weights
from support.skirmish import Skirmish
from support.unity import noted, read_records, write_player
from support.unity_learning import scalars

DIAL = GAMES / "Dial.cs"


def lessons(*values, **criteria):
    ending = [{"value": value, "completion_criteria": criteria} for value in values[:-1]]
    return {"curriculum": [*ending, {"value": values[-1]}]}


def uniform(low, high):
    return {"sampler_type": "uniform", "sampler_parameters": {"min_value": low, "max_value": high}}


def evaluated(capsys, run, *flags):
    capsys.readouterr()
    assert main(["evaluate", str(run), "--json", *flags]) == 0
    return json.loads(capsys.readouterr().out)


def lengths(run):
    return [int(float(row["length"])) for row in rows(run, "episodes.csv")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "workers"),
    [(DIAL, 0), (dials.Dial, 0), (dials.GymnasiumDial, 2), (dials.ParallelDial, 0)],
)
def test_lessons_end_by_reward_and_the_run_is_played_in_its_own(game, workers, quick, run, capsys):
    if game == DIAL:
        require()
    # A return is its episode's length, so the third lesson is never passed.
    course = lessons(4, 5, 3, 9, threshold=3.5, min_lesson_length=10)
    settings = {"num_envs": 2, "workers": workers, "log_episodes": True, "test_every": 600}
    quick(game, environment_parameters={"length": course}, steps=600, **settings)
    played = lengths(run)
    assert played == sorted(played, key=[4, 5, 3].index)
    assert min(map(played.count, (4, 5, 3))) >= 10
    assert float(rows(run)[-1]["test_return"]) == 3
    (events,) = {path.parent for path in run.rglob("events.*")}
    assert list(scalars(events)["Environment/Lesson Number/length"].values())[-1] == 2
    assert evaluated(capsys, run)["mean_length"] == 3
    assert evaluated(capsys, run, "--game-args", "length=7")["mean_length"] == 7


def test_a_resume_goes_on_in_its_lesson_and_takes_an_edited_course(quick, run):
    def course(*values):
        return {"length": lessons(*values, threshold=3.5, min_lesson_length=10)}

    quick(dials.Dial, environment_parameters=course(4, 3, 9), log_episodes=True, num_envs=1)
    before = len(lengths(run))
    quick(dials.Dial, resume=True, steps=600)
    assert set(lengths(run)[before:]) == {3}
    before = len(lengths(run))
    quick(dials.Dial, resume=True, steps=800, environment_parameters=course(4, 2))
    assert set(lengths(run)[before:]) == {2}


def test_progress_ends_a_lesson_and_require_reset_cuts_its_episodes(quick, run):
    course = lessons(1000, 2, measure="progress", threshold=0.5, require_reset=True)
    quick(dials.Dial, environment_parameters={"length": course}, log_episodes=True, num_envs=1)
    assert set(lengths(run)) == {2}
    assert 200 < int(rows(run, "episodes.csv")[0]["step"]) <= 310


def test_the_target_and_the_best_model_wait_for_the_last_lesson(quick, run, capsys):
    course = {"length": lessons(9, 4, measure="progress", threshold=0.5)}
    policy = quick(
        dials.Dial, environment_parameters=course, steps=1000, test_every=100, target_score=3
    )
    assert (policy.result.ending, policy.result.best_return) == ("target", 4)
    assert 500 < policy.steps < 1000
    assert evaluated(capsys, run, "--best")["mean_return"] == 4


def test_randomization_repeats_and_reaches_evaluation(quick, run, tmp_path):
    parameters = {"length": uniform(2, 4), "pay": uniform(0, 1), "label": "fixed"}
    for out in (run, tmp_path / "again"):
        quick(dials.Dial, environment_parameters=parameters, log_episodes=True, out=out)
    assert set(lengths(run)) == {2, 3, 4}
    assert same_weights(run, tmp_path / "again")
    with load(run).open_game(game_args={"pay": 7}) as game:
        seen = {tuple(episode.observations[0]) for episode in play(game, ticks=60)}
    assert seen == {(2, 7), (3, 7), (4, 7)}


@pytest.mark.parametrize(("low", "high", "whole"), [(2, 4, True), (2.0, 4.0, False)])
def test_without_a_declared_type_the_bounds_say_what_is_whole(low, high, whole, quick):
    given = []

    def make(**arguments):
        given.append(arguments["size"])
        return dials.Dial()

    quick(make, steps=40, environment_parameters={"size": uniform(low, high)})
    assert all(size == int(size) for size in given) == whole
    assert len(set(given)) >= 3


def test_a_tournament_plays_the_last_lesson_or_the_given_arguments(quick, run, monkeypatch):
    course = {"length": lessons(2, 3, measure="progress", threshold=0.3)}
    quick(dials.Dial, environment_parameters=course, self_play=True, save_steps=100)
    played, series = [], tournament.play_series

    def noting(game, *rest):
        played.append(game.reset(0)["agent"].requests.observations.vectors[0, 0])
        return series(game, *rest)

    monkeypatch.setattr(tournament, "play_series", noting)
    for flags, length in [([], 3), (["--game-args", "length=5"], 5)]:
        assert main(["tournament", str(run), "--episodes", "2", *flags]) == 0
        assert set(played) == {length}
        played.clear()


def test_the_command_line_takes_samplers_for_training_and_checking(run, capsys):
    flag = ["--environment-parameters", f"length={json.dumps(uniform(5, 6))}"]
    assert main(["check", "support.dials:Dial", "--steps", "200", *flag]) == 0
    assert "a mean length of 5." in capsys.readouterr().out
    rest = ["--steps", "400", "--log-episodes", "--out", str(run)]
    assert main(["train", "support.dials:Dial", *flag, *rest]) == 0
    assert set(lengths(run)) == {5, 6}


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"lenght": lessons(2, 3, threshold=1)}, "lenght.*environment_parameters reach a game"),
        ({"pay": lessons(2, 3, threshold=1)}, "pay is in both game_args and environment_param"),
        ({"width": lessons(2, 2, 3, threshold=99)}, "With width=3 the game has"),
        ({"width": uniform(2, 3)}, "With width=3 the game has"),
        ({"length": uniform(3, 2)}, "environment_parameters.length: .* runs backwards"),
        ({"length": lessons(2, 3, treshold=1)}, r"curriculum\[0\].*Did you mean 'threshold'"),
        ({"length": lessons(2, 3, behavior="agnet")}, "no behavior 'agnet'"),
        ({"length": {"curriculum": [{"value": 2}, {"value": 3}]}}, "never ends"),
        ({"length": {"curriculum": [{"name": "first"}]}}, "value: It is missing"),
        ({"length": {"curriculum": 3}}, "length.curriculum: It cannot be 3"),
        ({"length": {"sampler_type": "normal"}}, "sampler_type: It cannot be 'normal'"),
    ],
)
def test_a_bad_course_is_refused_before_training(parameters, words, quick, run):
    with pytest.raises(SparringError, match=words):
        quick(dials.Dial, environment_parameters=parameters, game_args={"pay": 2})
    assert not run.exists()


@pytest.mark.slow
def test_with_several_behaviors_a_reward_must_say_whose(quick, run, tmp_path):
    def course(**criteria):
        return {"log": lessons(str(tmp_path), f"{tmp_path}/", threshold=1, **criteria)}

    with pytest.raises(InputError, match=r"must name a behavior.*hunter, prey"):
        quick(Skirmish, environment_parameters=course())
    quick(Skirmish, environment_parameters=course(behavior="prey"), buffer_size=1000, steps=300)
    assert open_checkpoint(run).state["lessons"] == {"log": 1}


def test_a_reward_under_self_play_gets_a_warning(quick, caplog):
    course = {"length": lessons(2, 3, threshold=0)}
    with caplog.at_level(logging.WARNING):
        quick(dials.Dial, environment_parameters=course, self_play=True, steps=20)
    assert "measure: progress suits it better" in caplog.text


@pytest.mark.slow
def test_a_unity_scene_gets_them_as_its_environment_parameters(quick, tmp_path):
    player = write_player(tmp_path, "--scene", "lessons", "--record", tmp_path / "notes")
    course = lessons(1, 2, measure="progress", threshold=0.5)
    parameters = {"distance": course, "noise": uniform(2, 3)}
    quick(player, environment_parameters=parameters, game_args={"mass": 4}, base_port=0, num_envs=1)
    (events,) = read_records(tmp_path / "notes").values()
    sent = [(each["name"], *each["numbers"]) for each in noted(events, "parameter")]
    at_connection = [("mass", 4), ("distance", 1), ("noise", 2, 3)]
    assert sent == [*at_connection, ("distance", 1), ("distance", 2)]
