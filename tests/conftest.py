import os
import signal

# The suite runs as one process per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell's background jobs inherit an ignored SIGINT, and so would the processes that tests start.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
