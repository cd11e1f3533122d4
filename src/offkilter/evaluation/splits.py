"""Which rows each draw fits on, and which it tests."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Ints, Mask
from offkilter.errors import OffkilterError


class Split(NamedTuple):
    train: Ints
    test: Ints
    taught: Ints | None = None  # faults that are shown to a model, and so are not tested


def one_class_split(
    is_abnormal: Mask,
    seed: int,
    train_size: float = 0.5,
    max_normal: int | None = None,
    max_abnormal: int | None = None,
    teach: int | None = None,
) -> Split:
    """Fit some normal rows; test the other normal rows, then the abnormal, up to the maxima."""
    rng = np.random.default_rng(seed)
    normal = rng.permutation(np.flatnonzero(~is_abnormal))
    abnormal = rng.permutation(np.flatnonzero(is_abnormal))
    n_train = _count(train_size, len(normal))
    if teach and teach >= len(abnormal):
        raise OffkilterError(
            f"Teaching {teach:,} of the {len(abnormal):,} abnormal rows leaves none to test. "
            "Give teach= (--teach) a smaller number."
        )
    test = np.concatenate([normal[n_train:][:max_normal], abnormal[teach:][:max_abnormal]])
    return Split(normal[:n_train], test, abnormal[:teach] if teach else None)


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


def with_earlier_faults(
    split: Split, is_abnormal: Mask, order: Ints, teach: int, seed: int
) -> Split:
    """Teach rows of a log's first faults, and test only after those faults have ended: the rest
    of a taught fault would be too easy."""
    labels = is_abnormal[order]
    faults = np.flatnonzero(labels)
    enough = faults[:teach][-1]
    end = enough + int(np.append(labels[enough:], False).argmin())
    start = max(end, len(order) - len(split.test))
    if not labels[start:].any():
        raise OffkilterError(
            f"Teaching {teach:,} rows of the log's first faults leaves no later fault to test. "
            "Give teach= (--teach) a smaller number, or use a log with more faults."
        )
    taught = np.random.default_rng(seed).choice(faults[faults < start], teach, replace=False)
    return Split(split.train, order[start:], order[taught])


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
