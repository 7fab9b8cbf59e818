"""`sparring evaluate`"""

import argparse
import json
from dataclasses import asdict

from sparring.cli.shell import count, stdout_kept_clean
from sparring.runs.messages import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, or one checkpoint file")
    parser.add_argument("--episodes", type=count, default=20, metavar="N", help="to play [20]")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the episodes [0]")
    parser.add_argument("--best", action="store_true", help="play the best tested model")
    parser.add_argument("--game", help="play this game instead of the run's own")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    from sparring.runs.episodes import REWARD_METRICS
    from sparring.runs.evaluation import evaluate, held_out_seed, pooled
    from sparring.runs.policy import load

    with stdout_kept_clean():
        policy = load(arguments.run, best=arguments.best)
        metric = REWARD_METRICS.get(policy.settings().reward_metric or "")
        with policy.open_game(arguments.game) as game:
            seed = held_out_seed(arguments.seed)
            scores = evaluate(game, policy.models, arguments.episodes, seed, metric)
    if arguments.json:
        report = asdict(pooled(scores)) | {"steps": policy.steps}
        if len(scores) > 1:
            report["behaviors"] = {name: asdict(score) for name, score in scores.items()}
        print(json.dumps(report))
        return 0
    for name, score in scores.items():
        say(
            f"{f'{name}: ' if len(scores) > 1 else ''}return {score.mean_return:.5g} "
            f"± {score.std_return:.3g}, length {score.mean_length:.1f}, over {score.episodes} "
            f"episodes, after {policy.steps:,} steps of training"
        )
    return 0
