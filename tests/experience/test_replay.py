"""N-step windows and priorities, against the crowd's own log."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import DataBuffer, DataInfo, DataType
from sparring.contract import Observations, Outcomes, Requests, Sensor, Spec
from sparring.errors import CallOrderError
from sparring.experience.recorder import Recorder
from sparring.experience.replay import Priorities, even_places, read_transitions
from support.crowd import Crowd, habits, seeded

SPEC = Spec((Sensor((2,)),), (3, 2))


@seeded
@given(habits, st.integers(1, 40), st.integers(1, 5), st.sets(st.integers(0, 24), max_size=2))
def test_a_window_stops_at_an_ending_or_the_write_head(habit, capacity, steps, clears):
    recorder, crowd = Recorder(SPEC, capacity, on_policy=False), Crowd(SPEC, **habit)
    buffer, cleared = recorder.buffer, 0
    for tick in range(25):
        crowd.feed(recorder)
        if tick in clears:
            buffer.clear_data()
            cleared = len(crowd.log)
        assert buffer.max_count == capacity or capacity < habit["actors"]
        assert buffer.current_count >= min(capacity, len(crowd.log) - cleared)
        assert buffer.first >= cleared
        if tick % 4:
            continue
        batch = read_transitions(recorder, buffer.places(), steps, 0.5)
        for row, number in enumerate(range(len(crowd.log) - buffer.current_count, len(crowd.log))):
            window = crowd.rest_of_episode(number)[:steps]
            first, last = window[0], window[-1]
            total = sum(0.5**age * step.reward for age, step in enumerate(window))
            assert abs(batch.returns[row] - total) < 1e-5
            assert batch.discounts[row] == (0 if last.terminated else 0.5 ** len(window))
            assert (batch.actions[row] == first.before.vectors[0, 0]).all()
            assert (batch.before.vectors[row] == first.before.vectors).all()
            assert (batch.before.masks[row] == first.before.masks).all()
            assert (batch.after.vectors[row] == last.after.vectors).all()
            assert (batch.after.masks[row] == last.after.masks).all()


def test_each_action_takes_exactly_one_outcome():
    recorder, slots = Recorder(SPEC, 8, on_policy=False), np.int64([0, 5])
    seen, flags = Observations.blank(SPEC, 2), np.zeros(2, np.bool_)
    actions = np.zeros((2, 2), np.float32)
    outcomes = Outcomes(slots, np.float32([1, 2]), seen, flags, flags)
    recorder.hold(Requests(slots, seen), actions, actions)
    with pytest.raises(CallOrderError, match="Actor 0 acted again"):
        recorder.hold(Requests(slots, seen), actions, actions)
    recorder.cancel(np.int64([5, 99]))
    with pytest.raises(CallOrderError, match="Actor 5 has an outcome, but no action"):
        recorder.commit(outcomes)
    recorder.commit(outcomes.take(np.int64([0])))
    assert recorder.buffer.read()["Reward"].tolist() == [[1]]


def test_even_draws_cover_the_held_rows_alone():
    draws = np.r_[np.arange(300) / 300 + 1e-9, np.nextafter(1, 0)]
    assert np.bincount(even_places(draws, 9, 12, 5)).tolist() == [100, 101, 0, 0, 100]


changes = st.tuples(
    st.integers(0, 15),
    st.lists(st.tuples(st.integers(0, 99), st.floats(-50, 50, width=32)), max_size=6),
    st.sampled_from(["", "", "clear", "grow", "restore"]),
)
"""Rows to add, new errors for some held rows, and what else happens."""


@seeded
@given(st.integers(1, 13), st.lists(changes, min_size=1, max_size=6), st.floats(0.1, 1))
def test_priorities_give_frequencies_and_weights(capacity, rounds, exponent):
    buffer = DataBuffer(capacity, DataInfo("Number", DataType.INTEGER))
    priorities, known, highest, draws = Priorities(buffer, exponent), {}, 1.0, 2000
    for count, errors, event in rounds:
        if event == "clear":
            buffer.clear_data()
        elif event == "grow":
            buffer.grow(buffer.max_count + 3)
            known = {}
        elif event == "restore":
            state, priorities = priorities.state(), Priorities(buffer, exponent)
            priorities.load_state(state)
        buffer.add_data(Number=range(buffer.added, buffer.added + count))
        held = range(buffer.first, buffer.added)
        if not held:
            continue
        known = {number: known.get(number, highest) for number in held}

        places, weights = priorities.draw(np.full(draws, 0.5), 0.4)
        numbers = buffer.columns["Number"][places, 0]
        chances = np.array(list(known.values())) / sum(known.values())
        counts = np.bincount(numbers - held.start, minlength=len(held))
        np.testing.assert_allclose(counts, draws * chances, atol=1.001)
        expected = (len(held) * chances[numbers - held.start]) ** -0.4
        np.testing.assert_allclose(weights, expected / expected.max(), rtol=1e-4)

        for index, error in errors:
            number = held[index % len(held)]
            priorities.update(np.int64([number % buffer.max_count]), np.float32([error]))
            known[number] = (abs(error) + 1e-6) ** exponent
            highest = max(highest, known[number])


def test_the_most_extreme_draws_land_on_held_rows():
    buffer = DataBuffer(7, DataInfo("Number", DataType.INTEGER))
    buffer.add_data(Number=[0, 0])
    buffer.clear_data()
    buffer.add_data(Number=[1, 1, 1])
    priorities = Priorities(buffer, 1.0)
    priorities.draw(np.zeros(1), 1.0)
    priorities.update(np.int64([2, 3, 4]), np.float32([0.1, 0.7, 0.3]))
    assert priorities.draw(np.array([0, np.nextafter(1, 0)]), 1.0)[0].tolist() == [2, 4]
