"""Compiling loops with numba."""

from collections.abc import Callable
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit(**options)`, with an on-disk cache if numba finds a writable directory for one.

    A read-only install without a writable home directory compiles in each process instead. A shared temporary
    directory is no alternative, because numba unpickles its cache.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # "no locator available"
            return numba.njit(**options)(function)

    return decorate
