"""Which rows each draw fits on, and which it tests."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Ints, Mask
from offkilter.errors import OffkilterError


class Split(NamedTuple):
    train: Ints
    test: Ints


def one_class_split(
    is_abnormal: Mask,
    seed: int,
    train_size: float = 0.5,
    max_normal: int | None = None,
    max_abnormal: int | None = None,
) -> Split:
    """Fit some normal rows; test the other normal rows, then the abnormal, up to the maxima."""
    rng = np.random.default_rng(seed)
    normal = rng.permutation(np.flatnonzero(~is_abnormal))
    abnormal = rng.permutation(np.flatnonzero(is_abnormal))
    n_train = _count(train_size, len(normal))
    test = np.concatenate([normal[n_train:][:max_normal], abnormal[:max_abnormal]])
    return Split(normal[:n_train], test)


def split_by_time(is_abnormal: Mask, order: Ints, train_size: float = 0.5) -> Split:
    """Fit the normal rows up to some time, and test all rows after it. If no abnormal row would
    be left to test, that time is moved back to the start of the last fault."""
    labels = is_abnormal[order]
    normal = np.flatnonzero(~labels)
    cut = normal[_count(train_size, len(normal))]
    if not labels[cut:].any():
        cut = normal[normal < np.flatnonzero(labels)[-1]].max(initial=0)
    if len(train := order[:cut][~labels[:cut]]) < 2:
        raise OffkilterError(
            "The log's abnormal rows all come at its start, so no earlier rows can be fitted. "
            "Pass time=None (--time none) to draw rows at random."
        )
    return Split(train, order[cut:])


def _count(train_size: float, n_normal: int) -> int:
    if isinstance(train_size, Real) and 0 < train_size < 1:
        count = int(train_size * n_normal)
    elif isinstance(train_size, Integral):
        count = int(train_size)
    else:
        raise OffkilterError(
            f"train_size is {train_size!r}. Give a share between 0 and 1, or a number of rows."
        )
    if not 2 <= count < n_normal:
        raise OffkilterError(
            f"train_size={train_size} takes {count:,} of the {n_normal:,} normal rows. "
            "Fit at least 2, and leave at least 1 to test."
        )
    return count
