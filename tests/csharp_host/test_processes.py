"""Finding Python, and the lives and deaths of both processes."""

import os
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.csharp_host import THIS_PYTHON, program, verdicts
from support.dotnet import RUNTIMES, command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses shell scripts and pidfds")
STARTS = "Processes.Starts"


def wrapped_python(folder, before_child):
    """An interpreter that runs some shell commands whenever it is started as the child."""
    wrapper = folder / "mon python é"
    python = shlex.quote(sys.executable)
    wrapper.write_text(
        f'#!/bin/bash\nif [ "$3" = -c ]; then {python} "$@" | sed "3s|.*|$0|"; exit; fi\n'
        f'{before_child}\nexec {python} "$@"\n',
        "utf-8",
    )
    wrapper.chmod(0o755)
    return {"SPARRING_PYTHON": str(wrapper)}


@pytest.fixture(params=RUNTIMES)
def mid_call(request, tmp_path):
    """A parent that has begun an endless update, and a descriptor of its child."""
    parent = subprocess.Popen(
        [
            *command(program(request.param), request.param),
            "child",
            "Processes.LosesItsChildInMidCall",
        ],
        env=os.environ | wrapped_python(tmp_path, "echo $$ > child.pid"),
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    with parent:
        try:
            assert parent.stdout.readline() == "training\n"
            child = os.pidfd_open(int((tmp_path / "child.pid").read_text("ascii")))
            assert not has_ended(child, 0.3)
            yield parent, child
            os.close(child)
        finally:
            parent.kill()


def has_ended(process, seconds):
    return bool(select.select([process], [], [], seconds)[0])


def test_a_child_killed_in_mid_call_is_an_exception(mid_call):
    parent, child = mid_call
    signal.pidfd_send_signal(child, signal.SIGKILL)
    assert parent.communicate(timeout=120)[0].endswith("\tpassed\n")


def test_a_busy_child_ends_when_its_parent_is_killed(mid_call):
    parent, child = mid_call
    parent.kill()
    ended = has_ended(child, 60)
    if not ended:
        signal.pidfd_send_signal(child, signal.SIGKILL)
    assert ended


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_wrong_token_is_dropped_and_the_child_still_served(runtime, tmp_path):
    strangers = (
        'echo "$@" > arguments; port=${@: -1}\n'
        "exec 7<>/dev/tcp/127.0.0.1/$port 8<>/dev/tcp/127.0.0.1/$port\n"  # 7 stays silent.
        "printf %064d 0 >&8; cat <&8 > overheard"
    )
    env = wrapped_python(tmp_path, strangers)
    assert verdicts([STARTS], tmp_path, runtime, env=env)[STARTS] == "passed"
    assert (tmp_path / "overheard").read_bytes() == b""
    assert max(map(len, (tmp_path / "arguments").read_text("ascii").split())) < 64


def test_a_child_that_cannot_start_is_quoted(tmp_path):
    env = wrapped_python(tmp_path, "echo 'No module named numpy' >&2; exit 3")
    verdict = verdicts([STARTS], tmp_path, env=env)[STARTS]
    assert "code 3" in verdict
    assert "No module named numpy" in verdict


def test_an_interpreter_without_sparring_is_named(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    verdict = verdicts([STARTS], tmp_path, env={"SPARRING_PYTHON": "bare", "PYTHONPATH": ""})[
        STARTS
    ]
    assert "bare/bin/python: Sparring is not installed in it" in verdict


@pytest.mark.parametrize("transport", ["embedded", "child"])
def test_python_is_found_on_the_path_and_ignores_the_current_folder(transport, tmp_path):
    (tmp_path / "sysconfig.py").write_text("raise SystemExit('hidden')", "utf-8")
    (tmp_path / "numpy.py").write_text("raise SystemExit('hidden')", "utf-8")
    env = dict.fromkeys(["SPARRING_PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX"], "")
    env["PATH"] = os.pathsep.join(["/usr/bin", str(Path(sys.executable).parent)])
    assert verdicts([STARTS], tmp_path, "dotnet", transport, env)[STARTS] == "passed"


@pytest.mark.parametrize(
    ("runtime", "transport", "cases"),
    [
        ("dotnet", "embedded", ["ConvolvesWithTorch", "ExitsDuringAnUpdate"]),
        ("mono", "embedded", ["ExitsDuringAnUpdate", "ParsesAnyReply"]),
        ("dotnet", "child", ["ExitsDuringAnUpdate", "ParsesAnyReply"]),
    ],
)
def test_a_host_exits_cleanly(runtime, transport, cases, tmp_path):
    names = [f"Processes.{case}" for case in cases]
    found = verdicts(names, tmp_path, runtime, transport, THIS_PYTHON)
    assert found == dict.fromkeys(names, "passed")
