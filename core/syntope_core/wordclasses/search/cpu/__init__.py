"""The search's scoring of moves on a CPU, as Numba kernels."""
