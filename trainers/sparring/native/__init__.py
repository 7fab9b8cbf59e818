"""Machine code without a C compiler: kernels that numba compiles once, and tables that run them."""
