import os

# The suite runs as one process per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
