"""The tests' stand-in Unity player, with the benchmark's scenes, and their models' scores."""

import shlex
import sys
from functools import lru_cache
from pathlib import Path

import numpy as np

from contest.sides.notes import Notes
from scores.episodes import open_log
from scores.scenes import SCENES
from support import unity_player
from support.unity_scenes import Camera

_TEST_EPISODES, _TEST_SEED = 200, 10_000


def write_launcher(folder: Path, scene: str, agents: int) -> Path:
    command = shlex.join([sys.executable, "-m", __name__, scene, str(agents)])
    path = folder / "Scene.x86_64"
    path.write_text(f'#!/bin/sh\ncd "$(dirname "$0")" && exec {command} "$@"\n', encoding="utf-8")
    path.chmod(0o755)
    return path


def model_score(model: Path, scene_name: str, lacks_tanh: bool = False) -> float:
    """The mean return when onnxruntime plays the model's deterministic actions.

    ML-Agents' SAC leaves its tanh out of those, which would lower its score unfairly.
    """
    from support.exports import session

    policy = session(model.read_bytes())
    scene = SCENES[scene_name](_TEST_EPISODES, np.random.default_rng(_TEST_SEED))
    output = f"deterministic_{'discrete' if scene.brain.branches else 'continuous'}_actions"
    playing, total = np.ones(scene.agents, bool), 0.0
    sizes = [each.shape[-1] for each in policy.get_inputs() if each.name == "recurrent_in"]
    memory = [np.zeros((scene.agents, 1, size), np.float32) for size in sizes]
    while playing.any():
        seen = scene.observe()
        feeds = {"obs_0": seen / np.float32(255) if seen.dtype == np.uint8 else seen}
        if scene.brain.branches:
            feeds["action_masks"] = scene.allowed().astype(np.float32)
        feeds |= zip(["recurrent_in"], memory, strict=False)
        actions, *memory = policy.run([output, *["recurrent_out"] * len(memory)], feeds)
        step = scene.step(np.tanh(actions) if lacks_tanh and not scene.brain.branches else actions)
        total += float(step.rewards[playing].sum())
        playing &= ~step.ended
    return total / scene.agents


@lru_cache(20_000)
def _png(pixels: bytes, shape: tuple[int, ...]) -> bytes:
    return Camera(np.frombuffer(pixels, np.uint8).reshape(shape)).png()


def _sensor(seen):
    if seen.dtype != np.uint8:
        data = {"float_data": {"data": seen.tolist()}, "dimension_properties": [1]}
    else:
        png = _png(seen.tobytes(), seen.shape)
        data = {"compression_type": 1, "compressed_data": png, "dimension_properties": [1, 2, 2]}
    return {"shape": seen.shape, **data}


class World(unity_player.World):
    def play(self, seed):
        scene = SCENES[sys.argv[1]](int(sys.argv[2]), np.random.default_rng(seed))
        name, log, notes = scene.brain.full_name, open_log(), Notes(500)

        def paid(agent, reward):
            if not scene.GROUP_SIZE:
                return {"id": agent, "reward": reward}
            return {"id": agent, "group_id": 1 + agent // scene.GROUP_SIZE, "group_reward": reward}

        returns, decisions = np.zeros(scene.agents), 0
        self._describe(scene.brain)
        answer = yield
        while True:
            infos = self._message.unity_output.rl_output.agentInfos[name].value
            rewards = np.zeros(scene.agents)
            if answer.command != unity_player.RESET:
                chosen = answer.agent_actions[name].value
                step = scene.step(
                    np.array([[*a.continuous_actions, *a.discrete_actions] for a in chosen])
                )
                returns += step.rewards
                decisions += scene.agents
                notes.reached(decisions)
                for agent in np.flatnonzero(step.ended):
                    infos.add(
                        **paid(agent, step.rewards[agent]),
                        done=True,
                        max_step_reached=bool(step.interrupted[agent]),
                        observations=[_sensor(step.last_seen[agent])],
                    )
                    print(decisions, returns[agent], file=log)
                returns[step.ended] = 0
                rewards = np.where(step.ended, 0, step.rewards)
            rows = zip(scene.observe(), rewards.tolist(), (~scene.allowed()).tolist(), strict=True)
            for agent, (seen, reward, blocked) in enumerate(rows):
                infos.add(**paid(agent, reward), action_mask=blocked, observations=[_sensor(seen)])
            answer = yield self._take_message()


if __name__ == "__main__":
    unity_player.World = World
    unity_player.main(sys.argv[3:])
