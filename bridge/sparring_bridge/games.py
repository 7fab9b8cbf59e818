"""C# games with the seven methods, run in this process with one call into C# a tick."""

import importlib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sparring.contract import (
    DEFAULT_BEHAVIOR,
    Bytes,
    Environment,
    Events,
    Floats,
    Observations,
    Outcomes,
    Requests,
    Seats,
    Sensor,
    Spec,
    Tick,
)
from sparring.envs.final_masks import fill_final_masks
from sparring.envs.options import GameOptions
from sparring.envs.seeds import copy_seeds
from sparring.errors import CallOrderError, GameError, InputError, SparringError
from sparring_bridge.examples import EXAMPLES
from sparring_bridge.game_files import build_game
from sparring_bridge.runtime import choose_runtime, load_game_host

PATIENCE_SECONDS = 10.0
"""How long `IsResolved` may stay false after a step."""

_LARGEST_INT = 2**31 - 1
_MOST_VALUES = 2**28


def open_csharp_game(game: str, options: GameOptions) -> Environment:
    """Open a .cs, .csproj or .dll file, or a bundled example by its name."""
    for name in ("num_envs", "actors", "max_step_horizon"):
        if (value := getattr(options, name)) is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}.")
    if options.num_envs * (options.actors or 1) > _MOST_VALUES:
        raise InputError("That many actors cannot fit in memory. Lower --num-envs or --actors.")
    runtime = choose_runtime(options.runtime)
    built = build_game(game, runtime)
    host = load_game_host(runtime)

    class_name, game_args = options.type, options.game_args
    if example := EXAMPLES.get(game):
        class_name, game_args = class_name or example.type, {**example.game_args, **game_args}
    arguments = _arguments(host, game_args)
    arguments.Actors = options.actors or 0
    with _translated(host, InputError):
        assembly = host.Loader.Load(str(built.assembly), [str(path) for path in built.folders])
        copies = host.Copies(host.GameClass.Find(assembly, class_name), arguments, options.num_envs)
    try:
        with _translated(host):
            return CSharpGame(host, copies, options)
    except BaseException:
        with _translated(host):
            copies.Close()
        raise


class CSharpGame(Environment):
    """Every copy of a game. The arrays of its ticks are the very memory that C# writes."""

    def __init__(self, host: Any, copies: Any, options: GameOptions) -> None:
        self._host, self._copies, self._step = host, copies, copies.Step
        self._count = options.num_envs
        self._actors, spec = _describe(copies, options)
        self.specs = {DEFAULT_BEHAVIOR: spec}

        rows = self._count * self._actors
        if rows * (spec.vector_size + spec.mask_size + spec.action_size) > _MOST_VALUES:
            raise InputError(f"{rows} actors of {copies.Name} are too many. Lower --num-envs.")
        horizon = min(options.max_step_horizon, _LARGEST_INT)
        copies.Allocate(self._actors, spec.vector_size, spec.action_size, spec.mask_size, horizon)
        copies.PatienceSeconds = PATIENCE_SECONDS
        buffers = (
            _view(copies.Actions, np.float32, rows, spec.action_size),
            _view_rows(copies.Outcomes, spec, rows),
            _view_rows(copies.Requests, spec, rows),
        )
        self._masks = buffers[2].observations.masks
        self._last_masks = self._masks.copy() if spec.branches else None
        # The counts seldom change, so the same few ticks are handed out again and again.
        self._views = lru_cache(maxsize=256)(partial(_first_rows, *buffers))
        self._actions: Floats | None = None
        self._closed = False

    def reset(self, seed: int) -> Tick:
        if self._closed:
            raise CallOrderError("The game is closed.")
        self._actions = None
        with _translated(self._host):
            requests = self._copies.Reset(list(copy_seeds(seed, self._count)))
        tick, self._actions = self._views(0, requests)
        return tick

    def step(self, actions: Mapping[str, Floats]) -> Tick:
        rows, given = self._actions, actions[DEFAULT_BEHAVIOR]
        if rows is None:
            raise CallOrderError("The game is closed." if self._closed else "Reset the game first.")
        if given.shape != rows.shape:
            raise InputError(f"The actions must have the shape {rows.shape}, not {given.shape}.")
        rows[...] = given
        self._actions = None  # A step that fails leaves the copies half stepped.
        last_masks = self._last_masks
        if last_masks is not None:
            last_masks[...] = self._masks  # The step writes the next requests over them.
        try:
            requests = self._step()
        except Exception as error:
            raise _error(self._host, error) from None
        tick, self._actions = self._views(len(rows), requests)
        if last_masks is not None:
            outcomes = tick[DEFAULT_BEHAVIOR].outcomes  # In the order of the requests.
            if np.count_nonzero(outcomes.truncated):
                edges = self.specs[DEFAULT_BEHAVIOR].branch_edges
                fill_final_masks(outcomes.observations.masks, last_masks, outcomes.truncated, edges)
        return tick

    def seats(self, behavior: str) -> Seats:
        rows = self._count * self._actors
        with _translated(self._host):
            teams = _view(self._copies.Teams(), np.int64, rows)
        return Seats(np.arange(rows, dtype=np.int64) // self._actors, teams)

    def render(self) -> Bytes | None:
        with _translated(self._host):
            height, width = self._copies.PictureHeight, self._copies.PictureWidth
            if height <= 0 or width <= 0:
                return None
            if height * width * 3 > _MOST_VALUES:
                raise GameError(f"A picture of {width} by {height} is too large to draw.")
            return _view(self._copies.Draw(height * width * 3), np.uint8, height, width, 3)

    def close(self) -> None:
        if not self._closed:
            self._closed, self._actions = True, None
            with _translated(self._host):
                self._copies.Close()


def _describe(copies: Any, options: GameOptions) -> tuple[int, Spec]:
    """The number of actors and their spec, from the options and then from the class."""
    name = copies.Name
    actors = next(n for n in (options.actors, copies.NumberOfActor, 1) if n is not None)
    if options.discrete or options.continuous:
        branches, continuous = tuple(options.discrete or ()), options.continuous or 0
    else:
        branches, continuous = tuple(copies.Branches or ()), copies.ContinuousActions or 0
    if not branches and not continuous:
        raise InputError(
            f"{name} does not say what its actions are. Pass --discrete N or --continuous N (and "
            "--actors N for several actors), or declare DiscreteActions or ContinuousActions."
        )
    if actors < 1 or continuous < 0 or min(branches, default=1) < 1:
        raise InputError(
            f"{name} cannot have {actors} actors, {continuous} continuous actions and discrete "
            f"branches of {list(branches)} choices. It needs an actor, and a choice in each branch."
        )
    if actors * (continuous + sum(branches)) > _MOST_VALUES:
        raise InputError(f"{name} has more actors and actions than fit in memory.")
    bounds = _bounds(name, copies.ActionLow, copies.ActionHigh, continuous)
    return actors, Spec((Sensor((copies.StateSize(actors),)),), branches, continuous, bounds)


def _bounds(name: str, low: Any, high: Any, size: int) -> tuple[tuple[float, float], ...]:
    if not size or (low is None and high is None):
        return ()
    low = [-math.inf] * size if low is None else list(low)
    high = [math.inf] * size if high is None else list(high)
    if not len(low) == len(high) == size or not all(map(float.__le__, low, high)):
        raise InputError(
            f"{name}.ActionLow and ActionHigh need one value for each of the {size} continuous "
            f"actions, the low one first. They are {low} and {high}."
        )
    return tuple(zip(low, high, strict=True))


def _arguments(host: Any, game_args: Mapping[str, Any]) -> Any:
    def text(name: str, value: Any) -> str | None:
        if isinstance(value, Mapping | list | tuple):
            raise InputError(f"game_args has {name}, but C# takes only values and lists of them.")
        return None if value is None else str(value)

    arguments = host.Arguments()
    for name, value in game_args.items():
        if isinstance(value, list | tuple | np.ndarray):
            arguments.AddList(str(name), [text(name, item) for item in value])
        else:
            arguments.Add(str(name), text(name, value))
    return arguments


def _error(host: Any, error: Exception, broken_rule: type[SparringError] = GameError) -> Exception:
    if not isinstance(error, importlib.import_module("System").Exception):
        return error
    kind = broken_rule if host.Terminal.IsBrokenRule(error) else GameError
    return kind(host.Terminal.Describe(error))


@contextmanager
def _translated(host: Any, broken_rule: type[SparringError] = GameError) -> Iterator[None]:
    """Raise C#'s exceptions as short errors of ours."""
    try:
        yield
    except Exception as error:
        raise _error(host, error, broken_rule) from None


class _Memory:
    """A pinned C# array. NumPy keeps this alive, and so the array, while any view of it lives."""

    def __init__(self, pinned: Any, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
        self._pinned = pinned
        self.__array_interface__ = {
            "version": 3,
            "data": (pinned.Address, False),
            "typestr": np.dtype(dtype).str,
            "shape": shape,
        }


def _view(pinned: Any, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    return np.asarray(_Memory(pinned, dtype, shape))


def _view_rows(pinned: Any, spec: Spec, rows: int) -> Outcomes:
    return Outcomes(
        _view(pinned.Slots, np.int64, rows),
        _view(pinned.Rewards, np.float32, rows),
        Observations(
            _view(pinned.States, np.float32, rows, spec.vector_size),
            np.empty((rows, 0), np.uint8),
            _view(pinned.Masks, np.bool_, rows, spec.mask_size),
        ),
        _view(pinned.Terminated, np.bool_, rows),
        _view(pinned.Truncated, np.bool_, rows),
    )


def _first_rows(
    actions: Floats, outcomes: Outcomes, requests: Outcomes, outcome_count: int, request_count: int
) -> tuple[Tick, Floats]:
    """The tick with so many rows, and the rows for the actions that answer it."""
    finished: Any = slice(outcome_count)  # `take` gives views for a slice.
    asking: Any = slice(request_count)
    events = Events(
        outcomes.take(finished), Requests(requests.slots, requests.observations).take(asking)
    )
    return {DEFAULT_BEHAVIOR: events}, actions[asking]
