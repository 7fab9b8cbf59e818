"""`train()`, and the outline of a run: from a game and settings to a trained policy on disk."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sparring.clock import command_start
from sparring.contract import Environment
from sparring.cores import threads_limited
from sparring.curriculum.lessons import GameCurriculum, start_courses
from sparring.errors import InputError
from sparring.evaluation.chooser import Chooser
from sparring.evaluation.evaluation_game import EvaluationGames, check_test_game
from sparring.evaluation.evaluator import Evaluator
from sparring.inference.policy import Policy
from sparring.messages import log_printed
from sparring.metrics.episodes import REWARD_METRICS, RewardMetric
from sparring.run.budget import Budget, TimedBudget
from sparring.run.callbacks import Callback
from sparring.run.compatibility import require_no_defects, require_trainable
from sparring.run.compilations import compilations_counted
from sparring.run.console import Console
from sparring.run.demonstrations import Teaching, learns_from_script
from sparring.run.extensions import Extension
from sparring.run.game_defaults import check_applicable, fitted_to_game
from sparring.run.games import can_open_twice, game_name, open_game
from sparring.run.loop import Loop
from sparring.run.metric_rows import MetricsWriter
from sparring.run.plugins import plugins
from sparring.run.restarts import EarlyRestarts, last_restart
from sparring.run.run_files import RunFiles
from sparring.run.starting import NewRun, Resumed
from sparring.run.starting_weights import in_order_of_weights
from sparring.run.surveying import is_hosted, stored_surveys, survey_or_reopen
from sparring.run.watchdog import games_watched
from sparring.selfplay.evaluator import SelfPlayEvaluator
from sparring.selfplay.extension import SelfPlay, uses_self_play
from sparring.settings.declarations import Settings
from sparring.settings.layers import Defaults, Layer, last_given
from sparring.settings.resolving import chosen_algo
from sparring.store.choices import choices_in
from sparring.store.configs import read_run_config
from sparring.store.folder import RunFolder
from sparring.user_callbacks import UserCallbacks, checked_callbacks, live_policy
from sparring.verdict.extension import Judge


def train(
    game: Any = None,
    *,
    config: str | Path | None = None,
    resume: bool = False,
    force: bool = False,
    trust: bool = False,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    reward_metric: str | RewardMetric | None = None,
    side_channels: Sequence[Any] = (),
    **settings: Any,
) -> Policy:
    """Trains on a game, keeps the run in the folder `out`, and returns its chosen model.

    `game` is any name that `sparring train` takes, or a factory, or a game object. Every other
    keyword is a setting, and overrides the `config` file. Ctrl-C saves, then raises as usual.
    `trust` lets a resumed run open code that you have not named on this machine before.
    """
    layers = [read_run_config(Path(config)) if config else {}, settings]
    if game is not None:
        settings["game"] = game
    named = last_given(layers, "game")
    if named is not None:
        settings["game"] = game_name(named)
    if (test_game := last_given(layers, "test_game")) is not None:
        settings["test_game"] = game_name(test_game)
    if reward_metric is not None and not callable(reward_metric):
        settings["reward_metric"] = reward_metric
    in_memory = None if isinstance(game, str | Path) else game
    with games_watched():
        return run_training(
            layers,
            lambda chosen, folder: open_game(
                chosen, in_memory, side_channels=side_channels, log_folder=folder.logs
            ),
            resume=resume,
            force=force,
            trust=trust,
            progress=progress,
            callbacks=checked_callbacks(callbacks),
            metric=reward_metric if callable(reward_metric) else None,
            game=in_memory,
            test_game=None if isinstance(test_game, str | Path) else test_game,
        )


def run_training(
    layers: Sequence[Layer],
    opener: Callable[[Settings, RunFolder], Environment],
    *,
    resume: bool,
    force: bool,
    trust: bool = False,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    metric: RewardMetric | None = None,
    game: object = None,
    test_game: object = None,
) -> Policy:
    """Trains one run. Every command and host that trains calls this.

    `layers` are the user's settings, of which the last wins. `opener` opens the game, and `game`
    is the object that it uses, if any. Until the loop has begun, nothing in the folder changes.
    """
    started = command_start()
    with ExitStack() as stack:
        if progress:
            stack.enter_context(log_printed())
        compilations = stack.enter_context(compilations_counted())

        # Settle the folder and the settings.
        folder = _choose_folder(layers, resume, force)
        start = (
            Resumed(stack, folder, layers, callbacks, trust)
            if resume
            else NewRun(stack, folder, layers, force)
        )
        settings, saved = start.settings, start.state
        stack.enter_context(threads_limited(settings.threads))
        files = stack.enter_context(RunFiles(folder))

        # Open the game, which decides some defaults.
        def opened(chosen: Settings) -> Environment:
            return stack.enter_context(opener(chosen, folder))

        environment = opened(settings)
        tolerates_defects = bool(saved and saved.get("tolerates_defects"))
        require_trainable(environment, tolerates_defects)
        if saved:
            surveys = stored_surveys(saved)
        else:
            _connect_scene(environment, settings, layers)
            surveys, environment = survey_or_reopen(settings, environment, game, opened)
        settings, environment, surveys = fitted_to_game(
            start.layers, saved and saved["settings"], settings, environment, game, opened, surveys
        )
        environment = in_order_of_weights(environment, settings, saved, surveys)

        # Build the loop and its extensions.
        has_lessons = bool(settings.environment_parameters)
        curriculum = GameCurriculum(settings, environment) if has_lessons else None
        test_games = EvaluationGames(
            settings, lambda it: opener(it, folder), game, test_game, curriculum, environment.traits
        )
        evaluator_class = SelfPlayEvaluator if uses_self_play(settings) else Evaluator
        evaluator = evaluator_class(folder, test_games)
        chooser = Chooser(evaluator)
        listeners = [files, *_listeners(settings, folder, game, callbacks, curriculum)]
        listeners += [chooser] if settings.choose_model else []
        scores = next((each.take_scores for each in listeners if isinstance(each, SelfPlay)), None)
        trial_games = None if is_hosted(settings, environment, game) else test_games
        listeners += [Judge(settings, trial_games, scores)]
        listeners += [Console(folder, compilations)] if progress else []
        for listener in (evaluator, *listeners):
            if isinstance(listener, Extension):
                stack.callback(listener.close)
        metric = metric or REWARD_METRICS.get(settings.reward_metric or "")
        budget = Budget(settings)
        if settings.minutes:
            is_asked_for = last_given(layers, "minutes") is not None
            budget = TimedBudget(settings, started, compilations, saved, is_asked_for)
        loop = Loop(settings, budget, environment, evaluator, listeners, metric, saved)
        loop.surveys = surveys
        loop.begin()
        check_applicable(layers, settings, environment, resume)
        if test_games.is_named:
            # The test game opens now, so that the first evaluation cannot fail hours from now.
            tested = test_games.open()
            check_test_game(settings, tested, environment)
            require_no_defects(tested, tolerates_defects)

        # Take over the folder, and train.
        start.take_folder(loop)
        files.begin()
        result = loop.run(files.save)
    if result.ending == "interrupt":
        loop.interrupts.reraise()
    policy = live_policy(loop, folder.path)
    policy.result = result
    policy.factory = game if can_open_twice(settings, game) else None
    states = {each.name: each.state() for each in (evaluator, chooser) if settings.choose_model}
    return policy.with_choices(choices_in({"steps": loop.steps, "extensions": states}))


def _choose_folder(layers: Sequence[Layer], resume: bool, force: bool) -> RunFolder:
    if resume and force:
        raise InputError("Choose one of --resume, to go on, and --force, to start again.")
    game, out = last_given(layers, "game"), last_given(layers, "out")
    if game is None and not (resume and out):
        raise InputError(
            "Name the run to resume, with --out RUN."
            if resume
            else "Name a game to train on, such as CartPole-v1, pong or Game.cs."
        )
    if out is not None:
        return RunFolder(str(out))
    return RunFolder.by_default(str(game), chosen_algo(layers), existing=resume or force)


def _connect_scene(environment: Environment, settings: Settings, layers: Sequence[Layer]) -> None:
    """Resets a scene, which only then tells its sensors and actions, so that defaults can fit them.

    A front end with defaults of its own, such as `sparring-learn`, must not get Sparring's.
    """
    if not environment.specs and not any(isinstance(layer, Defaults) for layer in layers):
        start_courses(environment, settings)
        environment.reset(settings.seed)


def _listeners(
    settings: Settings,
    folder: RunFolder,
    game: object,
    callbacks: Sequence[Callback],
    curriculum: GameCurriculum | None,
) -> list[Callback]:
    """Returns the user's callbacks and the run's extensions, in the order in which they run."""
    writer = MetricsWriter(folder, settings.log_episodes)
    listeners = [writer, UserCallbacks(callbacks, folder.path, writer), *callbacks]
    listeners += [curriculum] if curriculum else []  # Those after it see the current lesson.
    listeners += [SelfPlay(folder)] if uses_self_play(settings) else []
    listeners += [EarlyRestarts()] if last_restart(settings) else []
    listeners += [Teaching()] if learns_from_script(settings) else []
    for plugin in plugins():
        listeners += plugin.extensions(settings, game, folder, callbacks)
    return listeners
