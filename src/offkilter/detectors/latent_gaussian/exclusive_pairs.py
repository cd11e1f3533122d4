"""Levels that never meet. A smooth map from a Gaussian cannot keep them apart by itself."""

import numpy as np
from scipy import sparse

from offkilter.detectors.latent_gaussian.softmax import discount_pairs
from offkilter.detectors.latent_gaussian.variational import column_sums

_MOST_PAIRED_SLOTS = 1024
# The shape of a gamma prior on each pair's rate: about how many rows it is still expected in.
_ROWS_LEFT = 0.1


def exclusive_pairs(
    indicators: sparse.csr_array, starts: np.ndarray, continuous: np.ndarray, growth: float
) -> np.ndarray:
    """Pairs of slots that never meet, though both are too common for that to be chance."""
    if continuous.all():
        return np.empty((0, 2), np.int64)
    counts = indicators.sum(axis=0)
    common = np.argsort(-counts, kind="stable")[: min(_MOST_PAIRED_SLOTS, np.count_nonzero(counts))]
    holds = indicators[:, common].toarray()
    columns = np.searchsorted(starts, common, side="right") - 1
    meetings = holds.T @ holds
    # Only rows with both columns filled in gave a pair its chance to meet.
    same_column = (columns[:, None] == columns).astype(np.float32)
    chances = meetings @ same_column
    expected = growth * chances * chances.T / np.maximum(same_column @ chances, 1)
    # The bins of two measurements thin out gradually, and the smooth map suits that.
    candidates = (columns[:, None] < columns) & ~np.outer(continuous[columns], continuous[columns])
    # Independent slots miss each other with probability exp(-expected) at most.
    unlikely = expected > 1 + np.log1p(candidates.sum())
    return np.ascontiguousarray(common[np.argwhere(candidates & (meetings == 0) & unlikely)])


def keep_apart(
    table: np.ndarray,
    pairs: np.ndarray,
    owners: sparse.csr_array,
    starts: np.ndarray,
    n_rows: float,
) -> None:
    """Make the pairs improbable in a mixture's `table` (slots x components), in place.

    A component keeps the levels of its owner, the one-hot row that it came from, and gives up
    those that exclude them.
    """
    slots, places = np.unique(pairs, return_inverse=True)
    together = table[slots] @ table[slots].T / table.shape[1]
    expected = n_rows * together[*places.reshape(-1, 2).T]
    factors = (_ROWS_LEFT / (_ROWS_LEFT + expected)).astype(np.float32)
    discount_pairs(table, np.ascontiguousarray(owners.toarray().T), pairs, factors)
    table /= column_sums(table, starts)
