import compileall
import os
import signal

# The suite runs as one process per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell's background jobs inherit an ignored SIGINT, and so would the processes that tests start.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    # Under PYTHONDONTWRITEBYTECODE, each of the many processes would compile these for itself.
    for folder in ("trainers", "bridge", "unity_env", "tests/support"):
        compileall.compile_dir(config.rootpath / folder, quiet=2)
