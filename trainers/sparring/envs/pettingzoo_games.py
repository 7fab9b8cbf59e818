"""PettingZoo's parallel and turn-based environments behind the contract. A copy is an arena."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pettingzoo.utils.conversions import turn_based_aec_to_parallel_wrapper

from sparring.contract import Floats, Seats, Tick
from sparring.envs.events_builder import EventsBuilder
from sparring.envs.faults import GAME_FAULTS, game_fault
from sparring.envs.outside_state import own_attribute
from sparring.envs.pettingzoo_roster import Role, Roster
from sparring.envs.python_copies import FROM_INFO, PythonCopies, as_reward, mask_in_info
from sparring.envs.remaking import Remaker
from sparring.envs.seeds import copy_seeds
from sparring.errors import GameError

MAX_IDLE_TURNS = 100_000
FOLLOW_THE_API = "Check it with api_test or parallel_api_test from pettingzoo.test."


@dataclass(slots=True)
class _Actor:
    role: Role
    slot: int
    reward: float = 0.0
    """What it has earned since its last action."""


@dataclass(slots=True)
class _Arena:
    game: Any
    number: int
    declared: dict[Hashable, _Actor] = field(default_factory=dict)
    spare: dict[Role, list[_Actor]] = field(default_factory=lambda: defaultdict(list))
    """Slots that undeclared agents have left. A slot so never changes its seat."""
    playing: dict[Hashable, _Actor] = field(default_factory=dict)
    """The agents that have been asked for an action in this episode, and are still in it."""
    actions: dict[Hashable, Any] = field(default_factory=dict)
    turns: Any = None
    """The turn-based game inside a parallel one, which says whose action counts."""


class _PettingZoo(PythonCopies):
    def __init__(
        self,
        games: Sequence[Any],
        share: str,
        remaker: Remaker | None = None,
        drawing: bool = False,
    ) -> None:
        super().__init__(games, remaker, drawing)
        self._share = share
        try:
            declared = getattr(games[0], "possible_agents", None)
            if not declared:
                games[0].reset(seed=0)
                declared = games[0].agents
            self._roster = Roster(games[0], list(declared), share)
        except GAME_FAULTS as error:
            raise game_fault(error, FOLLOW_THE_API) from error
        self.specs = self._roster.specs
        self._declared_specs = dict(self.specs)
        self._builders: dict[str, EventsBuilder] = {}
        self._asked: dict[str, list[tuple[_Arena, Hashable]]] = defaultdict(list)
        self._arenas = [_Arena(game, number) for number, game in enumerate(games)]
        for arena in self._arenas:
            for agent, role in self._roster.declared.items():
                arena.declared[agent] = self._new_actor(arena, role)

    @abstractmethod
    def _start(self, arena: _Arena, seed: int | None) -> None:
        """Reset the game, and ask those who act first."""

    @abstractmethod
    def _play(self, arena: _Arena) -> None:
        """Apply `arena.actions`, report what came of them, and ask those who act next."""

    def reset(self, seed: int) -> Tick:
        self._take_tick()  # A failed step may have left half of one.
        self._asked.clear()
        try:
            for arena, first in zip(self._arenas, copy_seeds(seed, len(self._arenas)), strict=True):
                for agent in list(arena.playing):
                    self._retire(arena, agent)
                arena.actions = {}
                self._start(arena, first)
        except GAME_FAULTS as error:
            raise game_fault(error, FOLLOW_THE_API) from error
        return self._take_tick()

    def step(self, actions: Mapping[str, Floats]) -> Tick:
        for behavior, asked in self._asked.items():
            singles = self._builders[behavior].codec.action_layout.singles(actions[behavior])
            for (arena, agent), action in zip(asked, singles, strict=True):
                arena.actions[agent] = action
        self._asked.clear()
        try:
            for arena in self._arenas:
                self._play(arena)
                arena.actions = {}
        except GAME_FAULTS as error:
            raise game_fault(error, FOLLOW_THE_API) from error
        return self._take_tick()

    def seats(self, behavior: str) -> Seats:
        return self._builders[behavior].seats()

    def _reset_game(self, arena: _Arena, seed: int | None) -> Any:
        if self._remaker:
            game, seed = self._remaker.renew(arena.number, arena.game, seed)
            if game is not arena.game:
                arena.game = self._games[arena.number] = game
                self._require_same_agents(arena, self._remaker)
        return arena.game.reset(seed=seed)

    def _require_same_agents(self, arena: _Arena, remaker: Remaker) -> None:
        if agents := list(getattr(arena.game, "possible_agents", None) or ()):
            if agents != list(self._roster.declared):
                raise remaker.misfit(arena.number, f"other agents: {', '.join(map(str, agents))}")
            specs = Roster(arena.game, agents, self._share).specs
            remaker.require_same(arena.number, self._declared_specs, specs)

    def _take_tick(self) -> Tick:
        return {behavior: builder.take() for behavior, builder in self._builders.items()}

    def _new_actor(self, arena: _Arena, role: Role) -> _Actor:
        if role.behavior not in self._builders:
            self._builders[role.behavior] = EventsBuilder(self.specs[role.behavior])
        return _Actor(role, self._builders[role.behavior].new_slot(arena.number, role.team))

    def _ask(self, arena: _Arena, agent: Hashable, observation: Any, info: Any) -> None:
        actor = arena.playing.get(agent) or arena.declared.get(agent)
        if actor is None:
            role = self._roster.role(arena.game, agent)
            actor = arena.spare[role].pop() if arena.spare[role] else self._new_actor(arena, role)
        if observation is None:
            raise GameError(f"The game asks {agent} to act, but gives it no observation.")
        arena.playing[agent] = actor
        actor.reward = 0.0
        if (mask := mask_in_info(info)) is not None:
            self._mask_sources[actor.role.behavior] = FROM_INFO
        self._builders[actor.role.behavior].add_request(actor.slot, observation, mask)
        self._asked[actor.role.behavior].append((arena, agent))

    def _report(
        self, arena: _Arena, agent: Hashable, observation: Any, info: Any, ended: tuple[Any, Any]
    ) -> None:
        """Close the agent's last action. Only a termination can do without an observation."""
        if observation is None and not ended[0]:
            self._cancel(arena, [agent])
            return
        actor = self._retire(arena, agent) if any(ended) else arena.playing[agent]
        builder = self._builders[actor.role.behavior]
        builder.add_outcome(actor.slot, observation, mask_in_info(info), actor.reward, ended)
        if info and any(ended):
            builder.add_last_info(actor.slot, info)

    def _cancel(self, arena: _Arena, agents: Iterable[Hashable]) -> None:
        for agent in agents:
            actor = self._retire(arena, agent)
            self._builders[actor.role.behavior].add_cancellation(actor.slot)

    def _cancel_vanished(self, arena: _Arena, present: Iterable[Hashable]) -> None:
        if vanished := arena.playing.keys() - present:
            self._cancel(arena, [agent for agent in arena.playing if agent in vanished])

    def _retire(self, arena: _Arena, agent: Hashable) -> _Actor:
        actor = arena.playing.pop(agent)
        if agent not in arena.declared:
            arena.spare[actor.role].append(actor)
        return actor


class ParallelCopies(_PettingZoo):
    """Every agent that is shown an observation acts, unless the game takes turns inside."""

    def _start(self, arena: _Arena, seed: int | None) -> None:
        observations, infos = self._reset_game(arena, seed)
        arena.turns = _turns_inside(arena.game)
        due = _due(arena, observations)
        for agent in arena.game.agents:
            if agent in due:
                self._ask(arena, agent, observations[agent], infos.get(agent))
        if not arena.playing:
            raise GameError("After a reset the game has no agent with an observation.")

    def _play(self, arena: _Arena) -> None:
        observations, rewards, terminations, truncations, infos = arena.game.step(arena.actions)
        due = _due(arena, observations)
        for agent, actor in list(arena.playing.items()):
            actor.reward += as_reward(rewards.get(agent, 0.0))
            ended = terminations.get(agent), truncations.get(agent)
            if agent in due or any(ended):
                self._report(arena, agent, observations.get(agent), infos.get(agent), ended)
        present = arena.game.agents
        self._cancel_vanished(arena, present)
        for agent in present:
            if agent in due and not (terminations.get(agent) or truncations.get(agent)):
                self._ask(arena, agent, observations[agent], infos.get(agent))
        if not arena.playing:
            self._keep_ending(arena.number)
            self._start(arena, None)


def _turns_inside(game: Any) -> Any:
    """`turn_based_aec_to_parallel` shows everyone an observation, and uses only one's action."""
    while game is not None and not isinstance(game, turn_based_aec_to_parallel_wrapper):
        game = own_attribute(game, "env")
    return None if game is None else game.aec_env


def _due(arena: _Arena, observations: Mapping[Hashable, Any]) -> Container[Hashable]:
    """The agents that decide next."""
    if arena.turns is None:
        return observations
    return observations.keys() & {arena.turns.agent_selection}


class TurnBasedCopies(_PettingZoo):
    """One agent of each copy acts in a tick.

    Its action's outcome comes with its next turn, and holds all that it earned in between.
    """

    def _start(self, arena: _Arena, seed: int | None) -> None:
        self._reset_game(arena, seed)
        self._find_next_player(arena)

    def _play(self, arena: _Arena) -> None:
        (action,) = arena.actions.values()
        arena.game.step(action)
        self._find_next_player(arena)

    def _find_next_player(self, arena: _Arena) -> None:
        for _ in range(MAX_IDLE_TURNS):
            game = arena.game
            present = game.agents
            self._cancel_vanished(arena, present)
            if not present:
                self._reset_game(arena, None)
                continue
            agent = game.agent_selection
            observation, reward, terminated, truncated, info = game.last()
            if agent in arena.playing:
                arena.playing[agent].reward = as_reward(reward)
                self._report(arena, agent, observation, info, (terminated, truncated))
            if not (terminated or truncated):
                self._ask(arena, agent, observation, info)
                return
            if len(present) == 1:  # Without agents, a game may be unable to draw.
                self._keep_ending(arena.number)
            game.step(None)
        raise GameError(
            "The game never gives a living agent a turn. Its step must call _was_dead_step for "
            "an agent that is done, and its reset must bring the agents back."
        )
