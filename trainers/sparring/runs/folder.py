"""A run's folder: what is in it, and who may write there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from sparring.errors import InputError
from sparring.names import file_name
from sparring.storage import PARTIAL_SUFFIX

_OURS = (
    "checkpoints/step-*.safetensors*",
    "checkpoints/rows/*.safetensors",
    "snapshots/*.safetensors",
    "*/events.out.tfevents.*.sparring",
    "best.safetensors",
    "config.yaml",
    "configuration.yaml",
    "episodes.csv",
    "evaluation.json",
    "metrics.csv",
    "result.json",
    "tournament.json",
)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.config = self.path / "config.yaml"
        self.unity_config = self.path / "configuration.yaml"
        self.metrics = self.path / "metrics.csv"
        self.episodes = self.path / "episodes.csv"
        self.result = self.path / "result.json"
        self.tournament = self.path / "tournament.json"
        self.best = self.path / "best.safetensors"
        self.checkpoints = self.path / "checkpoints"
        self.snapshots = self.path / "snapshots"
        self.logs = self.path / "run_logs"

    @classmethod
    def by_default(cls, game: str, algo: str, existing: bool) -> "RunFolder":
        """The first free one of runs/<game>-<algo>, then -2 and so on; or the last taken one."""
        short = re.split(r"[/\\]", game.strip("<>/\\"))[-1]
        stem = file_name(re.sub(r"[^\w.-]+", "-", f"{short}-{algo}"))
        last = cls(Path("runs", stem))
        for number in count(2):
            following = cls(Path("runs", f"{stem}-{number}"))
            if not last.path.exists() or (existing and not following.path.exists()):
                break
            last = following
        return last

    def behavior(self, name: str) -> Path:
        return self.path / file_name(name)

    def model(self, behavior: str, steps: int | None = None) -> Path:
        """A Unity behaviour's latest model, or that of so many steps."""
        name = file_name(behavior)
        return self.path / (f"{name}.onnx" if steps is None else f"{name}/{name}-{steps}.onnx")

    @staticmethod
    def numbered_models(behavior: Path) -> dict[int, Path]:
        """Those in a behaviour's folder, by steps, oldest first."""
        pattern = re.compile(rf"{re.escape(behavior.name)}-([0-9]+)\.onnx")
        found = ((pattern.fullmatch(path.name), path) for path in behavior.glob("*.onnx"))
        return dict(sorted((int(match[1]), path) for match, path in found if match))

    def require_free(self, force: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. A run needs a folder.")
        if not force and (found := next(self._own_files(), None)):
            what = "a run" if found.is_relative_to(self.checkpoints) else f"a run's {found.name}"
            raise InputError(
                f"{self.path} already holds {what}. Go on with "
                "--resume, replace it with --force, or choose another folder."
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The system drops the lock with the process, so a kill never leaves a run locked."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another process is already training in {self.path}.") from None
        try:
            for pattern in ("", "*/", "checkpoints/rows/"):
                for leftover in self.path.glob(f"{pattern}.*{PARTIAL_SUFFIX}"):
                    leftover.unlink()
            yield
        finally:
            lock.release()

    def clear(self) -> None:
        """Remove an earlier run's files, and nothing else that is in the folder."""
        for path in list(self._own_files()):
            path.unlink()

    def _own_files(self) -> Iterator[Path]:
        for pattern in _OURS:
            yield from sorted(self.path.glob(pattern))
        for behavior in sorted(self.path.glob("*/")):
            if numbered := self.numbered_models(behavior):
                yield from filter(Path.exists, [self.path / f"{behavior.name}.onnx"])
                yield from numbered.values()
