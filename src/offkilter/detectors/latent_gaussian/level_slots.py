"""Sharing a bounded number of softmax slots among a column's levels, however many it has."""

from functools import cached_property
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.latent_gaussian.variational import one_hot
from offkilter.stats.level_counts import LevelCounts, look_up, starts_of
from offkilter.stored import Stored

_MOST_SLOTS = 64
_COMMON_LEVELS = 31
_HALVINGS = 5
# With fewer rows, a level's company is mostly chance.
_LEAST_ROWS_TO_GROUP = 8
_PROFILE_WIDTH = 16


class LevelSlots(Stored, tag="level-slots"):
    """p(level) = p(its slot) x its share of that slot. Most levels have a slot to themselves.

    Levels that no training row holds share their column's last slot.
    """

    level_starts: Annotated[Ints, "n"]
    starts: Annotated[Ints, "n"]  # of each column's slots
    slot: Annotated[Ints, "L"]  # by level
    log_share: Annotated[Floats, "L"]  # by level

    @classmethod
    def fit(cls, tally: LevelCounts, sample: np.ndarray, rng: np.random.Generator) -> LevelSlots:
        n_levels = tally.n_levels
        counts = [tally.column(index) for index in range(len(n_levels))]
        crowded = np.array([np.count_nonzero(column) >= _MOST_SLOTS for column in counts])
        groups = [np.where(column > 0, np.arange(len(column)), -1) for column in counts]
        if crowded.any():
            company = _company(sample[:, ~crowded], n_levels[~crowded], rng)
            for index in np.flatnonzero(crowded):
                groups[index] = _group_levels(counts[index], sample[:, index], company)
        # Negating puts the group -1, of the rare and the unseen, last.
        slots = [np.unique(-group, return_inverse=True)[1] for group in groups]
        starts = starts_of(np.array([column.max() + 1 for column in slots]))
        slot = np.concatenate(slots) + np.repeat(starts[:-1], n_levels + 1)
        mass = tally.counts.astype(float)
        mass[tally.starts[1:] - 1] = 0.5
        # A level that was named but never seen is the unseen level by another code.
        share = np.maximum(mass, 0.5) / np.bincount(slot, mass)[slot]
        return cls(tally.starts, starts, slot.astype(np.int32), np.log(share))

    def slots(self, codes: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(look_up(self.slot, self.level_starts, codes, -1))

    def log_shares(self, codes: np.ndarray) -> np.ndarray:
        return look_up(self.log_share, self.level_starts, codes, 0.0)

    @cached_property
    def leaders(self) -> np.ndarray:
        """For each slot, the place among all levels of its commonest one."""
        order = np.lexsort((-self.log_share, self.slot))
        return order[np.searchsorted(self.slot[order], np.arange(self.starts[-1]))]


def _company(codes: np.ndarray, n_levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A short random summary of each row's levels."""
    starts = starts_of(n_levels + 1)
    levels = look_up(np.arange(starts[-1]), starts, codes, -1)
    return one_hot(levels, starts[-1]) @ rng.standard_normal((starts[-1], _PROFILE_WIDTH))


def _group_levels(counts: np.ndarray, codes: np.ndarray, company: np.ndarray) -> np.ndarray:
    """Keep the commonest levels apart, group others by the company they keep, and pool the rare."""
    members = one_hot(codes[:, None], len(counts)).T
    sizes = members.sum(axis=1)
    by_count = np.argsort(-counts, kind="stable")
    common, others = by_count[:_COMMON_LEVELS], by_count[_COMMON_LEVELS:]
    others = others[(sizes[others] >= _LEAST_ROWS_TO_GROUP) & (counts[others] > 0)]
    groups = np.full(len(counts), -1)
    groups[common] = np.arange(_COMMON_LEVELS)
    groups[others] = _COMMON_LEVELS + _halve((members @ company)[others] / sizes[others, None])
    return groups


def _halve(points: np.ndarray) -> np.ndarray:
    """Label clusters, found by cutting each across its longest axis, again and again."""
    labels = np.zeros(len(points), int)
    for _ in range(_HALVINGS):
        sides = np.zeros(len(points), bool)
        for label in np.unique(labels):
            centred = points[labels == label] - points[labels == label].mean(axis=0)
            axis = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
            sides[labels == label] = centred @ axis > 1e-9
        labels = 2 * labels + sides
    return labels
