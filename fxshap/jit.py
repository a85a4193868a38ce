"""Compiling kernels with numba: once, cached on disk, and free of the interpreter lock."""

from collections.abc import Callable
from typing import Any


def kernel(function: Callable[..., Any]) -> Any:
    """Decorate a kernel. This imports numba, so import the kernel's module on first use."""
    import numba

    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def borrowing(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    compiled = kernel(function)
    compiled.targetoptions.update(_nrt=False)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A borrowing kernel that becomes part of each caller."""
    compiled = borrowing(function)
    compiled.targetoptions.update(forceinline=True)
    return compiled
