"""A sparse matrix as a plain array, if there is room for one."""

import os
import re
from contextlib import suppress
from math import inf, prod
from pathlib import Path
from typing import Any

import numpy as np

from offkilter.errors import OffkilterError
from offkilter.tables.formats.limits import HARMLESS_SIZE

_BYTES_PER_CELL = 8  # whatever its type, a cell is worked on as a float
_SHARE_OF_MEMORY = 0.5  # the rest is for the work
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def is_sparse(table: Any) -> bool:
    """The type is asked, since a pandas frame has an attribute for each of its columns."""
    return hasattr(type(table), "nnz")


def dense(matrix: Any) -> np.ndarray:
    """Measured first: Linux grants any array, and ends the process when it is filled."""
    n_bytes = prod(matrix.shape) * _BYTES_PER_CELL
    if n_bytes <= HARMLESS_SIZE or n_bytes <= _SHARE_OF_MEMORY * _free_bytes():
        with suppress(MemoryError):
            return np.ascontiguousarray(matrix.todense())
    raise OffkilterError(
        f"The sparse matrix of {' x '.join(f'{n:,}' for n in matrix.shape)} cells takes "
        f"{n_bytes / 2**30:,.1f} GiB with its zeros written out, which is too much for the memory "
        "that is free. Fit on a sample of its rows and check the rest in parts, or keep fewer "
        "columns, for example with scikit-learn's TruncatedSVD."
    )


def _free_bytes() -> float:
    """The least that the system tells. Windows tells nothing here, but refuses what it lacks."""
    known = [inf]
    with suppress(AttributeError, ValueError, OSError):
        known.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        found = re.findall(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text("ascii"))
        known += [int(kilobytes) << 10 for kilobytes in found]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            known.append(int(Path(path).read_text("ascii")))
    return min(known)
