"""Turns whatever a Python game raises into an error that says where to look."""

import sysconfig
import traceback
from pathlib import Path

from sparring.envs.spaces import MisfitError
from sparring.errors import GameError, InputError, SparringError

_OUR_FOLDER = Path(__file__).parents[1]
_EXTRAS = {"ale_py": "atari", "cv2": "atari", "ray": "ray"}


def missing_module(name: str) -> InputError:
    extra = _EXTRAS.get(name.partition(".")[0])
    remedy = f'Run: pip install "sparring[{extra}]"' if extra else "Install it with pip."
    return InputError(f"This needs the module '{name}', which is not installed. {remedy}")


def game_fault(error: Exception, expectation: str = "") -> SparringError:
    """The error to raise from `error`. `expectation` is added if the game's answer was at fault."""
    if isinstance(error, MisfitError):
        return GameError(f"The game sent something that does not fit its spaces. {error}")
    if isinstance(error, SparringError):
        return type(error)(*error.args)
    if (missing := _missing_dependency(error)) is not None:
        return missing
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_OUR_FOLDER)
    ]
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError):
        return GameError(f"The game failed at {error.filename}, line {error.lineno}: {error.msg}")
    if not frames:
        return GameError(f"The game cannot be used ({what}). {expectation}".strip())
    frame = ([frame for frame in frames if not _is_library(frame.filename)] or frames)[-1]
    return GameError(f"The game failed at {frame.filename}, line {frame.lineno}: {what}")


def _missing_dependency(error: Exception) -> InputError | None:
    if isinstance(error, ModuleNotFoundError) and error.name:
        return missing_module(error.name)
    if type(error).__name__ != "DependencyNotInstalled":  # Gymnasium's, which names a remedy.
        return None
    cause = error.__cause__
    if isinstance(cause, ModuleNotFoundError) and cause.name in _EXTRAS:
        return missing_module(cause.name)
    return InputError(f"The game needs another package. {error}")


def _is_library(filename: str) -> bool:
    folders = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return filename.startswith("<frozen") or any(map(Path(filename).is_relative_to, folders))
