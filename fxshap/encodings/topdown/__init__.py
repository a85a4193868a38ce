"""Compilers that search from the top down, in numba, and record their search as a circuit."""
