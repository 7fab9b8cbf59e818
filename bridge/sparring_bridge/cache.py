"""The user's cache of built C#: folders named by their inputs, which appear whole or not at all."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from sparring.errors import InputError


def cache_folder() -> Path:
    chosen = os.environ.get("SPARRING_CACHE")
    base = Path(chosen) if chosen else platformdirs.user_cache_path("sparring", appauthor=False)
    return base.expanduser().absolute() / "dotnet"


def fingerprint(words: Iterable[object], files: Iterable[Path]) -> str:
    """Changes with any word, and with any file's content or path (stack traces hold the path)."""
    digest = hashlib.sha256(ascii([str(word) for word in words]).encode("ascii"))
    for file in files:
        try:
            content = file.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        digest.update(os.fsencode(file) + hashlib.sha256(content).digest())
    return digest.hexdigest()[:20]


def cached(key: str, fill: Callable[[Path], None]) -> Path:
    """The folder for this key. If it is new, one process fills it while the others wait."""
    folder = cache_folder() / key
    if folder.is_dir():
        return folder

    from filelock import FileLock  # Slow to import, and a warm start needs no lock.

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{key}.lock"):
            if not folder.is_dir():
                with tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent) as scratch:
                    partial = Path(scratch, "out")
                    partial.mkdir()
                    fill(partial)
                    partial.rename(folder)
    except OSError as error:
        raise InputError(
            f"Cannot build C# in {folder.parent}: {error}. "
            "Set SPARRING_CACHE to a folder that can be written."
        ) from None
    return folder
