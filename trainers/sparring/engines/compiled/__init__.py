"""Numba kernels for dense networks on the CPU. One set of them serves every architecture."""
