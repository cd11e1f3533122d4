"""Uniform samples of rows, kept in table order."""

import numpy as np

from offkilter.arrays import Floats, Ints


def draw(seed: int, n_rows: int, max_rows: int | None) -> Ints:
    """The positions of a uniform sample, in order."""
    if max_rows is None or n_rows <= max_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, max_rows, False, shuffle=False))


def reservoir(keys: Floats, size: int) -> Ints:
    """The rows with the lowest random keys. The reservoirs of parts, joined, hold the whole's."""
    if len(keys) <= size:
        return np.arange(len(keys))
    return np.sort(np.argpartition(keys, size)[:size])
