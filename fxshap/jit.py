"""Compiling kernels with numba: once, cached on disk, and free of the interpreter lock."""

from collections.abc import Callable
from typing import Any


def kernel(function: Callable[..., Any]) -> Any:
    """Decorate a kernel. This imports numba, so import the kernel's module on first use."""
    import numba

    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
