"""Which rows of a log have a past, and which become part of it."""

from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints

# What a row is to those before it.
FOLLOWS, BEGINS, APART = 0, 1, 2
_GAP_STEPS = 10


class Ordered(NamedTuple):
    order: Ints  # of the table's rows, by time
    links: Ints  # in that order
    steps: Floats  # the time since the row before, in usual steps
    last: float  # the latest instant so far


def put_in_order(
    instants: Floats, numbers: Floats, step: float, last: float, last_row: Floats
) -> Ordered:
    """A row without a stamp, one from before `last` and one that is sent again stand apart."""
    order = np.argsort(instants, kind="stable")
    instants = instants[order]
    is_apart = np.isnan(instants) | (instants < last)
    earlier = np.fmax.accumulate(np.append(last, instants))
    steps = (instants - earlier[:-1]) / step
    if len(again := np.flatnonzero(steps == 0)):
        has_before = (again > 0) & ~is_apart[again - 1]
        before = np.where(has_before[:, None], numbers[order[again - 1]], last_row)
        own = numbers[order[again]]
        is_apart[again] = ((own == before) | (np.isnan(own) & np.isnan(before))).all(axis=1)
    links = np.where(is_apart, APART, np.where(steps <= _GAP_STEPS, FOLLOWS, BEGINS))
    return Ordered(order, links, steps, float(earlier[-1]))
