"""Compile loose C# sources into the cache, by calling the compiler itself: no MSBuild, no NuGet."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from sparring.errors import InputError
from sparring_bridge.cache import cached, fingerprint
from sparring_bridge.toolchain import (
    Runtime,
    dotnet_available,
    find_dotnet,
    require_dotnet,
    require_mono,
)

_PACKAGE = Path(__file__).resolve().parent
SOURCES = _PACKAGE / "dotnet" if (_PACKAGE / "dotnet").is_dir() else _PACKAGE.parent / "dotnet"
"""Sparring's own C#: inside the package in a wheel, beside it in a checkout."""

LIBRARY_SOURCES = SOURCES / "Sparring" / "Runtime"

_ERRORS_SHOWN = 8
_QUIET_AND_BRIEF = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_UI_LANGUAGE": "en",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "0",
    "DOTNET_NOLOGO": "1",
    # A compiler that lives for a second gains nothing from a server heap or from profiling.
    "DOTNET_gcServer": "0",
    "DOTNET_TieredPGO": "0",
}


class CompileError(InputError):
    """C# did not compile. The message has the compiler's errors, with file and line."""

    def __init__(self, message: str, lines: Sequence[str] = (), remedy: str = "") -> None:
        heading = f"{message} does not compile:" if lines else message
        super().__init__("\n  ".join([heading, *lines]) + (remedy and f"\n{remedy}"))
        self.lines = lines


def build_library(runtime: Runtime | None = None) -> Path:
    """Sparring.dll, with Sparring.xml beside it."""
    return build_assembly("Sparring", LIBRARY_SOURCES.rglob("*.cs"), runtime=runtime, docs=True)


def build_program(
    name: str,
    sources: Iterable[Path],
    references: Sequence[Path] = (),
    *,
    runtime: Runtime | None = None,
    defines: Sequence[str] = (),
) -> Path:
    """A program that both `dotnet PATH` and `mono PATH` run. See `build_assembly`."""
    return build_assembly(name, sources, references, runtime=runtime, defines=defines, program=True)


def build_assembly(
    name: str,
    sources: Iterable[Path],
    references: Sequence[Path] = (),
    *,
    runtime: Runtime | None = None,
    language: str = "9",
    defines: Sequence[str] = (),
    program: bool = False,
    docs: bool = False,
) -> Path:
    """NAME.dll in a cache folder of its own, beside its symbols and copies of `references`.

    With no `runtime` it is .NET Standard 2.1, for both runtimes and Unity. An SDK that lacks that
    profile builds for its own .NET instead, so name the runtime when it is known.
    """
    files = sorted(source.absolute() for source in sources)
    compiler, options = _compiler(runtime, language)
    options += ["-nologo", "-nostdlib", "-optimize", "-unsafe"]
    options += [f"-target:{'exe' if program else 'library'}", *(f"-d:{d}" for d in defines)]
    config = runtime_config() if program and find_dotnet() is not None else ""

    def fill(folder: Path) -> None:
        arguments = [*options, f'-out:"{name}.dll"', *([f'-doc:"{name}.xml"'] if docs else [])]
        arguments += [f'-r:"{reference.absolute()}"' for reference in references]
        arguments += [f'"{file}"' for file in files]
        # Windows limits the length of a command line.
        (folder / "arguments.rsp").write_text("\n".join(arguments), encoding="utf-8")
        run_compiler([*compiler, "-noconfig", "@arguments.rsp"], folder, name)
        (folder / "arguments.rsp").unlink()
        for reference in references:
            shutil.copyfile(reference, folder / reference.name)
            if (symbols := reference.with_suffix(".pdb")).is_file():
                shutil.copyfile(symbols, folder / symbols.name)
        if config:
            (folder / f"{name}.runtimeconfig.json").write_text(config, encoding="utf-8")

    key = fingerprint([name, docs, config, *compiler, *options], [*files, *references])
    return cached(key, fill) / f"{name}.dll"


def runtime_config() -> str:
    """The runtimeconfig.json that picks the installed SDK's own .NET."""
    framework = {"name": "Microsoft.NETCore.App", "version": f"{require_dotnet().major}.0.0-0"}
    properties = {
        # Profiling inlines a game's methods into ours, and its exceptions then lose their lines.
        "System.Runtime.TieredPGO": False,
        # The invariant culture needs no ICU, which small Linux images lack.
        "System.Globalization.Invariant": True,
        "System.Globalization.PredefinedCulturesOnly": False,
    }
    options = {"framework": framework, "rollForward": "Major", "configProperties": properties}
    return json.dumps({"runtimeOptions": options})


def run_compiler(command: Sequence[str | Path], folder: Path, subject: str) -> None:
    """Run a build tool. If it fails, raise its first errors."""
    result = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **_QUIET_AND_BRIEF},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode == 0:
        return
    lines = [re.sub(r" \[[^][]+proj[^][]*]$", "", line) for line in result.stdout.splitlines()]
    errors = list(dict.fromkeys(line.strip() for line in lines if re.search(r"\berror\b.*:", line)))
    shown = errors[:_ERRORS_SHOWN] or lines[-_ERRORS_SHOWN:]
    if len(errors) > _ERRORS_SHOWN:
        shown.append(f"and {len(errors) - _ERRORS_SHOWN} more")
    raise CompileError(subject, shown or [f"The compiler ended with the code {result.returncode}."])


def _compiler(runtime: Runtime | None, language: str) -> tuple[list[Path], list[str]]:
    """The compiler's command, and the options that choose its language and class library."""
    if runtime != "dotnet" and find_dotnet() is None and dotnet_available():
        mono = require_mono()  # Its own compiler stops at C# 7.
        command = [mono.executable, mono.libraries / "mcs.exe"]
        options = ["-langversion:latest", "-codepage:utf8"]
        framework = mono.framework_references()
    else:
        dotnet = require_dotnet()
        command = [dotnet.executable, dotnet.sdk / "Roslyn" / "bincore" / "csc.dll"]
        options = [f"-langversion:{language}", "-debug:portable", "-deterministic"]
        options += ["-fullpaths", "-utf8output", "-preferreduilang:en"]
        framework = [] if runtime == "dotnet" else dotnet.standard_references()
        if not framework and runtime == "mono":
            framework = require_mono().framework_references()
        elif not framework:
            framework = dotnet.framework_references()
            options += ["-d:NET", "-d:NETCOREAPP"]
            options += [f"-d:NET{major}_0_OR_GREATER" for major in range(5, dotnet.major + 1)]
    return command, [*options, *(f'-r:"{reference}"' for reference in framework)]
