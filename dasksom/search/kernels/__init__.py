"""numba kernels. Importing this package loads numba, so that happens on first use."""
