"""Stable-Baselines3's side. SBX has the same interface."""

from functools import partial

import stable_baselines3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv

from contest.sides.games import make_game
from contest.sides.peer import Job


class Timekeeper(BaseCallback):
    def __init__(self, job):
        super().__init__()
        self._job, self._solved = job, False

    def act(self, seen):
        return self.model.predict(seen, deterministic=True)[0]

    def _on_rollout_start(self):
        self._solved = self._job.is_solved(self.model.num_timesteps, self.act)

    _on_training_end = _on_rollout_start

    def _on_step(self):
        return not self._solved


def ppo_options(job):
    settings = job.settings
    return {
        "n_steps": settings["buffer_size"] // settings["num_envs"],
        "n_epochs": settings["epochs"],
        "gae_lambda": settings["gae_lambda"],
        "clip_range": lambda remaining: job.scheduled("clip", 1 - remaining),
        "ent_coef": settings["entropy_weight"],
        "vf_coef": settings["value_weight"],
        "max_grad_norm": settings["max_grad_norm"],
    }


def replay_options(settings):
    return {
        "buffer_size": settings["buffer_size"],
        "learning_starts": settings["warmup"],
        "train_freq": settings["train_every"],
        "gradient_steps": settings["gradient_steps"],
    }


def dqn_options(job):
    settings = job.settings
    return replay_options(settings) | {
        "target_update_interval": settings["target_update_every"] * settings["train_every"],
        "exploration_initial_eps": settings["epsilon_start"],
        "exploration_final_eps": settings["epsilon_end"],
        "exploration_fraction": settings["epsilon_steps"] / settings["steps"],
    }


def sac_options(job):
    settings = job.settings
    return replay_options(settings) | {
        "tau": settings["tau"],
        "ent_coef": f"auto_{settings['initial_temperature']}",
    }


def open_copies(settings):
    if settings["game"] == "pong":
        from contest.sides.sb3_adapter import ActorsAsCopies

        return ActorsAsCopies(settings)
    return DummyVecEnv([partial(make_game, settings)] * settings["num_envs"])


def main(library, activations):
    job = Job()
    settings = job.settings
    pixels = "encoder" in settings
    if settings["algo"] == "ppo":
        algorithm, options = library.PPO, ppo_options(job)
    elif settings["algo"] == "sac":
        algorithm, options = library.SAC, sac_options(job)
    else:
        algorithm, options = library.DQN, dqn_options(job)
        if library is stable_baselines3:  # SBX's DQN cannot clip gradients.
            options["max_grad_norm"] = settings["max_grad_norm"]
    model = algorithm(
        "CnnPolicy" if pixels else "MlpPolicy",
        open_copies(settings),
        learning_rate=lambda remaining: job.scheduled("learning_rate", 1 - remaining),
        batch_size=settings["batch_size"],
        gamma=settings["gamma"],
        policy_kwargs={
            "net_arch": [] if pixels else job.layers,  # Its NatureCNN ends with the dense layer.
            "activation_fn": activations[settings["activation"]],
            "optimizer_kwargs": {"eps": settings["adam_epsilon"]},
        },
        seed=job.seed,
        device="cpu",
        **options,
    )
    timekeeper = Timekeeper(job)
    model.learn(settings["steps"], timekeeper)
    job.finish(timekeeper.act)


if __name__ == "__main__":
    main(stable_baselines3, {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU})
