"""All that a run knows of Unity. `sparring_unity` is imported only once a game needs it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.contract import Environment
from sparring.errors import InputError
from sparring.runs.callbacks import Callback, Extension
from sparring.runs.folder import RunFolder
from sparring.runs.settings import Settings, UnitySettings
from sparring.storage import State

EDITOR = "unity"
"""The name of the game that is played in the Unity Editor."""

_PLAYER_SUFFIXES = (".x86_64", ".x86", ".exe", ".app", ".sh", ".cmd", ".bat")
_CURRICULUM = "curriculum"


def is_unity(name: str) -> bool:
    if name == EDITOR or name.lower().rstrip("/\\").endswith(_PLAYER_SUFFIXES):
        return True
    path = Path(name)
    has_folder = name != path.name
    return has_folder and not path.suffix and ":" not in path.name and path.is_file()


def is_base_env(game: object) -> bool:
    """Whether it is a `BaseEnv` of `mlagents_envs`, which is too slow to import for asking."""
    return hasattr(type(game), "behavior_specs")


def adopt_base_env(game: object) -> object:
    if not is_base_env(game):
        return game
    from sparring_unity.base_env import from_base_env

    return from_base_env(game)


def open_scene(
    name: str,
    settings: Settings,
    num_envs: int,
    side_channels: Sequence[Any],
    log_folder: Path | None,
) -> Environment:
    from sparring_unity.environment import open_unity
    from sparring_unity.options import UnityOptions

    options = UnityOptions(
        num_envs=num_envs,
        side_channels=side_channels,
        log_folder=log_folder,
        **settings.model_dump(include=set(UnitySettings.model_fields)),
    )
    return open_unity(name, options)


def model_writers(
    settings: Settings, game: object, folder: RunFolder, callbacks: Sequence[Callback]
) -> list[Extension]:
    """A Unity run leaves models for Behavior Parameters. sparring-learn brings its own writer."""
    if not is_unity(settings.game or "") and not is_base_env(game):
        return []
    from sparring_unity.learn.models import ModelWriter

    return [] if any(isinstance(each, ModelWriter) for each in callbacks) else [ModelWriter(folder)]


def require_curriculum(extensions: State, callbacks: Sequence[Callback]) -> None:
    """`extensions` is a checkpoint's. Without its parameters the scene would be another game."""
    given = {each.name for each in callbacks if isinstance(each, Extension)}
    if extensions.get(_CURRICULUM, {}).get("values") and _CURRICULUM not in given:
        raise InputError("This run has environment_parameters. Resume it with sparring-learn.")


def saved_curriculum(extensions: State) -> State | None:
    return extensions.get(_CURRICULUM)


def restore_parameters(environment: Environment, curriculum: State | None) -> None:
    """Give a scene the parameters under which the policy was training."""
    if curriculum and hasattr(environment, "set_parameters"):
        from sparring_unity.learn.curriculum import saved_parameters

        environment.set_parameters(saved_parameters(curriculum))
