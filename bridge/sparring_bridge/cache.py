"""The user's cache of built C#: folders named by their inputs, which appear whole or not at all."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from sparring.errors import InputError


def cache_folder() -> Path:
    chosen = os.environ.get("SPARRING_CACHE")
    base = Path(chosen) if chosen else platformdirs.user_cache_path("sparring", appauthor=False)
    return base.expanduser().resolve() / "dotnet"


def read_input(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def fingerprint(words: Iterable[object], files: Iterable[Path]) -> str:
    """Changes with any word, and with any file's content or path (stack traces hold the path)."""
    digest = hashlib.sha256(ascii([str(word) for word in words]).encode("ascii"))
    for file in files:
        digest.update(os.fsencode(file) + hashlib.sha256(read_input(file)).digest())
    return digest.hexdigest()[:20]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder on the cache's own disk, so that a rename into the cache is atomic."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="partial-", dir=cache_folder()) as scratch:
            yield Path(scratch).resolve()
    except OSError as error:
        raise InputError(
            f"Cannot build C# in {cache_folder()}: {error}. "
            "Set SPARRING_CACHE to a folder that can be written."
        ) from None


def cached(key: str, fill: Callable[[Path], object]) -> Path:
    """The folder for this key. If it is new, one process fills it while the others wait."""
    folder = cache_folder() / key
    if folder.is_dir():
        return folder

    from filelock import FileLock  # Slow to import, and a warm start needs no lock.

    with scratch_folder() as scratch, FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            (scratch / key).mkdir()
            fill(scratch / key)
            (scratch / key).rename(folder)
    return folder
