"""Games with sides: training against past snapshots, and matches between policies."""
