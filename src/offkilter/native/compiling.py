"""The one place that sets numba's options."""

from collections.abc import Callable
from typing import Any

import numba

# Enough to vectorise sums, while NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, free of the GIL, with strict floating point."""
    return _compile(function, fastmath=False)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but sums may be reordered and fused, so that reductions vectorise."""
    return _compile(function, fastmath=_REORDERING)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options.update(nogil=True, error_model="numpy")
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found nowhere writable for its cache
        return numba.njit(**options)(function)
