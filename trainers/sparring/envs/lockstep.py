"""Python games with the seven methods of `IRLEnvironment`, in which all actors move together."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from sparring.checks import require_count, require_numbers
from sparring.contract import (
    DEFAULT_BEHAVIOR,
    NO_SLOTS,
    Bytes,
    Environment,
    Events,
    Floats,
    Ints,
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
from sparring.errors import GameError, InputError

METHODS = ("step", "last_reward", "current_state", "current_step", "is_end", "is_resolved", "reset")
_MAX_FRAMES_PER_ACTION = 1_000_000


class Game(Protocol):
    """Optional members are in docs/python-api.md."""

    def step(self, actions: Floats, /) -> object: ...
    def last_reward(self, actor: int, /) -> float: ...
    def current_state(self, actor: int, /) -> ArrayLike: ...
    def current_step(self) -> int: ...
    def is_end(self) -> bool: ...
    def is_resolved(self) -> bool: ...
    def reset(self) -> object: ...


def is_lockstep_game(candidate: object) -> bool:
    return hasattr(candidate, "current_state") or hasattr(candidate, "last_reward")


class LockStepGame:
    """Reads one game as blocks of the contract, with the actors' numbers as slots."""

    def __init__(self, game: Game, spec: Spec, actors: int) -> None:
        _require_methods(game)
        self.game = game
        self._spec = spec
        self._everyone = np.arange(actors)
        self._action_mask = getattr(game, "action_mask", None)
        self._is_actor_end = getattr(game, "is_actor_end", None)
        self._is_truncated = getattr(game, "is_truncated", None)
        parameters = inspect.signature(game.step).parameters.values()
        self._one_argument_each = any(each.kind is each.VAR_POSITIONAL for each in parameters)
        self._playing = self._everyone
        self._last_masks = np.ones((actors, spec.mask_size), np.bool_)

    def requests(self) -> Requests:
        if self._is_actor_end:
            self._playing = np.flatnonzero([not self._is_actor_end(a) for a in self._everyone])
        seen = self._observe()
        self._last_masks = seen.masks
        return Requests(self._playing, seen)

    def step(self, actions: Floats) -> None:
        """Actors that are out get zeros."""
        everyone = np.zeros((len(self._everyone), self._spec.action_size), np.float32)
        everyone[self._playing] = actions
        if self._one_argument_each:
            self.game.step(*everyone)
        else:
            self.game.step(everyone)

    def outcomes(self, horizon: int) -> tuple[Outcomes, bool]:
        """What came of the last step, and whether the game should now be reset."""
        game, playing = self.game, self._playing
        time_limit = bool(self._is_truncated and self._is_truncated())
        ended = bool(game.is_end()) and not time_limit
        over = ended or time_limit or bool(game.current_step() >= horizon)
        terminated = np.full(len(playing), ended)
        if self._is_actor_end:
            out = np.array([self._is_actor_end(actor) for actor in self._everyone], np.bool_)
            terminated |= out[playing]
            over |= bool(out.all())
        rewards = np.empty(len(playing), np.float32)
        for row, actor in enumerate(playing.tolist()):
            reward = game.last_reward(actor)
            rewards[row] = reward if type(reward) is float else _flat(reward, 1, "reward", actor)[0]
        seen, truncated = self._observe(), over & ~terminated
        if over and self._action_mask:
            fill_final_masks(seen.masks, self._last_masks, truncated, self._spec.branch_edges)
        return Outcomes(playing, rewards, seen, terminated, truncated), over

    def _observe(self) -> Observations:
        seen = Observations.blank(self._spec, len(self._playing))
        states = seen.pixels if self._spec.pixel_size else seen.vectors
        for row, actor in enumerate(self._playing.tolist()):
            state = _flat(self.game.current_state(actor), states.shape[1], "state", actor)
            states[row] = state
            if states is seen.pixels and (states[row] != state).any():
                raise GameError(f"Actor {actor}'s pixels must be whole numbers from 0 to 255.")
            if self._action_mask and self._spec.branches:
                mask = self._action_mask(actor)
                seen.masks[row] = _flat(mask, self._spec.mask_size, "action mask", actor)
        return seen


class LockStepEnvironment(Environment):
    def __init__(self, make: Callable[[], Any], options: GameOptions) -> None:
        games = [make() for _ in range(options.num_envs)]
        first = games[0]
        _require_methods(first)
        first.reset()
        actors = options.actors or _declared(first, "number_of_actor", 1)
        self._actors = require_count("number_of_actor", actors)
        self._spec = _read_spec(first, options)
        self._horizon = options.max_step_horizon
        self._copies = [LockStepGame(game, self._spec, self._actors) for game in games]
        self._asked: list[int] = []
        self.specs = {DEFAULT_BEHAVIOR: self._spec}

    def reset(self, seed: int) -> Tick:
        for copy, own_seed in zip(self._copies, copy_seeds(seed, len(self._copies)), strict=True):
            if callable(reseed := getattr(copy.game, "seed", None)):
                reseed(own_seed)
            copy.game.reset()
        return self._tick(Outcomes.empty(self._spec))

    def step(self, actions: Mapping[str, Floats]) -> Tick:
        rows = actions.get(DEFAULT_BEHAVIOR, np.empty((0, self._spec.action_size), np.float32))
        parts = []
        for copy, own in zip(self._copies, np.split(rows, self._asked[:-1]), strict=True):
            copy.step(own)
            _resolve(copy.game)
            outcomes, over = copy.outcomes(self._horizon)
            parts.append(outcomes)
            if over:
                copy.game.reset()
        joined = Outcomes.join(parts)
        joined.slots = self._slots([part.slots for part in parts])
        return self._tick(joined)

    def seats(self, behavior: str) -> Seats:
        team = getattr(self._copies[0].game, "team", int)
        teams = np.array([team(actor) for actor in range(self._actors)], np.int64)
        copies = len(self._copies)
        return Seats(np.repeat(np.arange(copies), self._actors), np.tile(teams, copies))

    def render(self) -> Bytes | None:
        draw = getattr(self._copies[0].game, "draw", None)
        return np.asarray(draw(), np.uint8) if draw else None

    def close(self) -> None:
        copies, self._copies = self._copies, []
        for copy in copies:
            if callable(close := getattr(copy.game, "close", None)):
                close()

    def _tick(self, outcomes: Outcomes) -> Tick:
        parts = [copy.requests() for copy in self._copies]
        self._asked = np.cumsum([len(part.slots) for part in parts]).tolist()
        seen = Observations.join([part.observations for part in parts])
        requests = Requests(self._slots([part.slots for part in parts]), seen)
        return {DEFAULT_BEHAVIOR: Events(outcomes, requests, NO_SLOTS)}

    def _slots(self, actors: list[Ints]) -> Ints:
        return np.concatenate([own + copy * self._actors for copy, own in enumerate(actors)])


def _require_methods(game: object) -> None:
    if missing := [name for name in METHODS if not callable(getattr(game, name, None))]:
        raise InputError(f"The game {type(game).__name__} lacks the methods {', '.join(missing)}.")


def _flat(values: Any, size: int, what: str, actor: int) -> Any:
    try:
        array = require_numbers(what, values)
    except InputError as error:
        raise GameError(f"Actor {actor}'s {error}") from None
    if array.size != size:
        raise GameError(f"Actor {actor}'s {what} has {array.size} values, not {size}.")
    return array.ravel()


def _declared(game: object, name: str, default: Any = None) -> Any:
    value = getattr(game, name, default)
    return value() if callable(value) else value


def _read_spec(game: Game, options: GameOptions) -> Spec:
    if options.discrete or options.continuous:
        branches, continuous = options.discrete or (), options.continuous or 0
    else:
        choices = _declared(game, "discrete_actions")
        if choices is None or np.array_equal(choices, 0):
            choices = _declared(game, "discrete_branches", ())
        sizes = np.ravel(choices).tolist()
        branches = tuple(require_count("A number of discrete actions", size) for size in sizes)
        continuous = _declared(game, "continuous_actions", 0)
    continuous = require_count("continuous_actions", continuous, 0)
    if not branches and not continuous:
        raise InputError(
            f"{type(game).__name__} does not declare its actions. Pass --discrete N or "
            "--continuous N, or give it a discrete_actions or continuous_actions attribute."
        )
    state = np.asarray(game.current_state(0))
    sensor = Sensor(state.shape or (1,), image=state.ndim == 3 and state.dtype == np.uint8)
    return Spec((sensor,), branches, continuous, _read_bounds(game, continuous))


def _read_bounds(game: Game, count: int) -> tuple[tuple[float, float], ...]:
    problem = InputError(
        f"action_low and action_high must each be one number or {count}, and low at most high."
    )
    try:
        low, high = (
            np.broadcast_to(np.asarray(_declared(game, name, limit), np.float64), count)
            for name, limit in (("action_low", -np.inf), ("action_high", np.inf))
        )
    except (TypeError, ValueError):
        raise problem from None
    if not (low <= high).all():
        raise problem
    return tuple(zip(low.tolist(), high.tolist(), strict=True))


def _resolve(game: Game) -> None:
    advance = getattr(game, "advance", None)
    for _ in range(_MAX_FRAMES_PER_ACTION):
        if game.is_resolved():
            return
        if advance:
            advance()
    raise GameError(
        "The game's is_resolved() stays false. With no frame loop of its own, a game needs an "
        "advance() method that plays one frame."
    )
