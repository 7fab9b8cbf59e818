"""RLtools' SAC. It compiles C++ for each network, and keeps that in the temporary folder."""

import gymnasium
import numpy as np
import rltools

from contest.sides.peer import Job


def main():
    job = Job()
    settings, (width, *_) = job.settings, job.layers

    def make_game():
        game = gymnasium.wrappers.RescaleAction(gymnasium.make(settings["game"]), -1, 1)
        game.reset(seed=job.seed)
        return game

    networks = {
        f"{network}_{name}": value
        for network in ("ACTOR", "CRITIC")
        for name, value in {
            "HIDDEN_DIM": width,
            "NUM_LAYERS": len(job.layers) + 1,
            "BATCH_SIZE": settings["batch_size"],
        }.items()
    }
    module = rltools.SAC(
        make_game,
        interface_name=f"sac_{width}_{settings['batch_size']}",
        enable_evaluation=False,
        STEP_LIMIT=settings["buffer_size"],
        REPLAY_BUFFER_CAP=settings["buffer_size"],
        N_WARMUP_STEPS=settings["warmup"],
        ALPHA=settings["initial_temperature"],
        OPTIMIZER_ALPHA=settings["learning_rate"],
        **networks,
    )
    state = module.State(job.seed)
    reach = gymnasium.make(settings["game"]).action_space.high

    def act(seen):
        return np.stack([state.action(row) * reach for row in seen])

    for steps in range(1, settings["steps"] + 1):
        state.step()
        job.is_solved(steps, act)
    job.finish(act)


if __name__ == "__main__":
    main()
