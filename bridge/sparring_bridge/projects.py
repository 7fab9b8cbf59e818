"""Build a user's .csproj into the cache, leaving their folder untouched.

Only MSBuild knows what a project reads. So each build records its inputs, and the next start
looks at those files instead of starting MSBuild.
"""

import json
import re
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from sparring.errors import InputError
from sparring_bridge.build import SOURCES, run_compiler
from sparring_bridge.cache import cache_folder, cached, fingerprint, read_input, scratch_folder
from sparring_bridge.toolchain import Dotnet, Runtime, require_dotnet

_RECORDER = SOURCES / "GameHost" / "RecordInputs.targets"


class _Record(NamedTuple):
    assembly: str
    projects: list[str]
    files: list[str]


def build_project(project: Path, runtime: Runtime) -> Path:
    """The project's assembly, beside its dependencies."""
    dotnet = require_dotnet()
    identity = fingerprint([project, runtime, dotnet.sdk], [_RECORDER])
    record_file = cache_folder() / f"{identity}.json"
    if record_file.is_file():
        record = _Record(**json.loads(record_file.read_text("utf-8")))
        folder = cache_folder() / fingerprint([identity], _inputs(record))
        if folder.is_dir():
            return folder / record.assembly

    with scratch_folder() as scratch:
        started = scratch.stat().st_mtime
        record = _run_msbuild(dotnet, project, runtime, scratch)
        inputs = _inputs(record)
        # A file saved during the build may not be in it, so that build is never used again.
        edited = any(started < file.stat().st_mtime <= time.time() for file in inputs)
        folder = cached(
            fingerprint([identity, scratch] if edited else [identity], inputs),
            lambda new: shutil.copytree(scratch / "out", new, dirs_exist_ok=True),
        )
        (scratch / "record.json").write_text(json.dumps(record._asdict()), "utf-8")
        (scratch / "record.json").replace(record_file)
    return folder / record.assembly


def _inputs(record: _Record) -> list[Path]:
    """The files that the last build read, and any new ones that the next might."""
    files = {Path(file) for file in record.files}
    for folder in {file.parent for file in files if file.suffix == ".cs"}:
        files.update(folder.glob("*.cs"))
    for project in map(Path, record.projects):
        files.add(project)
        for pattern in ("*.cs", "*.props", "*.targets"):
            files.update(project.parent.rglob(pattern))
        for folder in project.parents:
            files.update(folder / f"Directory.Build.{kind}" for kind in ("props", "targets"))
            files.add(folder / "Directory.Packages.props")
    return sorted(f for f in files if f.is_file() and not f.is_relative_to(cache_folder()))


def _run_msbuild(dotnet: Dotnet, project: Path, runtime: Runtime, scratch: Path) -> _Record:
    properties = {
        "ArtifactsPath": scratch / "artifacts",
        "OutDir": f"{scratch / 'out'}/",
        "CustomAfterMicrosoftCommonTargets": _RECORDER,
        "SparringRecords": scratch / "records",
        "CopyLocalLockFileAssemblies": "true",
        "DebugType": "portable",
        "GeneratePackageOnBuild": "false",
        "NuGetAudit": "false",
        "SelfContained": "false",
        "UseAppHost": "false",
    }
    command: list[str | Path] = [dotnet.executable, "build", project, "-c", "Release"]
    command += ["--disable-build-servers", "-v:q", "-m:1", *_framework(dotnet, project, runtime)]
    command += [f"-p:{name}={_escape(str(value))}" for name, value in properties.items()]
    run_compiler(command, project.parent, project.name)

    assemblies, files = {}, []
    for listing in (scratch / "records").glob("*.txt"):
        built, assembly, *inputs = listing.read_text("utf-8-sig").splitlines()
        assemblies[Path(built)] = assembly
        files += [file for file in inputs if not Path(file).is_relative_to(dotnet.root)]
    if project not in assemblies:
        raise InputError(f"{project.name} builds no C# assembly. Give the game's own project.")
    return _Record(assemblies[project], [str(path) for path in assemblies], files)


def _framework(dotnet: Dotnet, project: Path, runtime: Runtime) -> list[str]:
    """Of several target frameworks, the one for this runtime: they would overwrite each other."""
    listed = re.search(rb"<TargetFrameworks>([^<]*)<", read_input(project))
    names = re.findall(r"net[\w.-]+", listed[1].decode("utf-8")) if listed else []
    own = [f"net{major}.0" for major in range(dotnet.major, 4, -1)] if runtime == "dotnet" else []
    preferred = [name for name in (*own, "netstandard2.1", "netstandard2.0") if name in names]
    return ["-f", (preferred or names)[0]] if names else []


def _escape(value: str) -> str:
    return re.sub(r"[%$@';,?*]", lambda special: f"%{ord(special[0]):02X}", value)
