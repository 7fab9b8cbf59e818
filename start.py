"""Sets Sparring up in .venv, then trains an example or runs the tests.

    python start.py          train C# Pong, or CartPole where there is no .NET; takes --resume
    python start.py test     run the tests; further arguments go to pytest

It needs only Python 3.11 or later, and installs nothing outside this folder.
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")


def run(*command: "str | Path") -> None:
    status = subprocess.call([str(part) for part in command], cwd=ROOT)
    if status:
        sys.exit(status)


def set_up(package: str) -> None:
    """Does nothing if this was done before, and the project's requirements are the same."""
    requirements = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    fingerprint = hashlib.sha256(b"".join([*requirements, package.encode(), bytes(ROOT)]))
    done = VENV / f"ready-{fingerprint.hexdigest()[:16]}"
    if done.exists():
        return
    print(f"Installing into {VENV}. The first time takes a few minutes.", flush=True)
    if not (SCRIPTS / ("pip.exe" if os.name == "nt" else "pip")).exists():
        run(sys.executable, "-m", "venv", VENV)
    run(PYTHON, "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", package)
    done.touch()


def train(arguments: "list[str]") -> None:
    set_up(".")
    # The trainer gets Ctrl-C too, and needs a moment to save.
    signal.signal(signal.SIGINT, lambda *_: None)
    run(PYTHON, ROOT / "examples" / "first_run.py", *arguments)


def test(arguments: "list[str]") -> None:
    set_up(".[dev]")
    run(PYTHON, "-m", "pytest", "-n", "2", "--dist", "loadfile", *arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Sparring needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if sys.argv[1:2] == ["test"]:
        test(sys.argv[2:])
    elif sys.argv[1:] and (sys.argv[1] == "--help" or not sys.argv[1].startswith("--")):
        sys.exit(__doc__)
    else:
        train(sys.argv[1:])
