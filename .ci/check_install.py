"""Installs Sparring as a user would, outside the checkout, and trains each kind of game.

python .ci/check_install.py [--git] [--python PATH]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="install from a git URL, not a wheel")
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install into")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sparring ñ ") as temporary:
        folder = Path(temporary)
        scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
        environment = os.environ | {"SPARRING_CACHE": str(folder / "cache")}
        environment.pop("PYTHONPATH", None)

        def run(*command: object) -> str:
            words = [str(word) for word in command]
            done = subprocess.run(
                words, cwd=folder, env=environment, capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
            return done.stdout

        run(options.python, "-m", "venv", folder / "env")
        pip = (scripts / "python", "-m", "pip")
        package = f"git+{ROOT.as_uri()}"
        if not options.git:
            run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
            package = str(next(folder.glob("*.whl")))
        run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", package)
        run(*pip, "check")

        from support.unity import write_player

        player = write_player(folder / "player", "--scene", "corridor")
        sparring = scripts / "sparring"
        for number, (game, steps, least, *flags) in enumerate(
            [
                ("CartPole-v1", 40_000, 195),
                ("pole", 100_000, 150),
                (player, 10_000, 0.5, "--base-port", 0, "--buffer-size", 512),
            ]
        ):
            run(sparring, "train", game, "--steps", steps, "--out", number, *flags)
            score = json.loads(run(sparring, "evaluate", number, "--json"))["mean_return"]
            print(f"{Path(game).name}: {score:.4g} after {steps:,} steps", flush=True)
            if score < least:
                sys.exit(f"That is below {least}.")
        run(sparring, "dotnet", "build", "--out", "assemblies")
        run(scripts / "sparring-learn", "--help")
    print("The installed package works.")


if __name__ == "__main__":
    main()
