"""The columns that a number is predicted from, standardised."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.preprocessing.one_hot import OneHot
from offkilter.records.fields import Fields
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_WILD = 15.0  # standard deviations beyond the training range: a code for a blank, or a slip
_DOUBT = 0.5  # of a straight line's change beyond the training range


class Read(NamedTuple):
    x: Floats  # within the training range, and 0 where unknown
    beyond: Floats
    is_unknown: Mask

    def doubt(self, weights: Floats) -> Floats:
        """The variance that a line with those weights gains from what it has not seen."""
        return (self.is_unknown + (_DOUBT * self.beyond) ** 2) @ weights**2


class Features(Stored, tag="context-features"):
    """Numbers, then cycles as a sine and a cosine, then levels as 0 and 1."""

    numbers: Annotated[Ints, "k < P"]
    cyclic: Annotated[Ints, "j < P"]
    periods: Annotated[Floats, "j"]
    categories: tuple[int, ...]
    n_levels: tuple[int, ...]
    scales: Annotated[Floats, "4 f"]  # mean, factor, and the standardised range

    @classmethod
    def fit(
        cls,
        block: Block,
        fields: Fields,
        numbers: Sequence[int],
        cycles: Sequence[tuple[int, float]],
        categories: Sequence[int],
    ) -> Features | None:
        if not (numbers or cycles or categories):
            return None
        parts = (
            np.array(numbers, int),
            np.array([field for field, _ in cycles], int),
            np.array([period for _, period in cycles], float),
            tuple(categories),
            tuple(fields.n_levels[field] for field in categories),
        )
        some = block.take(slice(None, None, max(1, block.n_rows // 20_000)))
        return cls(*parts, _scales(cls(*parts, np.empty(0))._expanded(some)))

    @cached_property
    def one_hot(self) -> OneHot:
        return OneHot(len(self.numbers) + 2 * len(self.cyclic), self.n_levels)

    def read(self, block: Block) -> Read:
        mean, factor, low, high = self.scales
        z = (self._expanded(block) - mean) * factor
        x = z.clip(low, high)
        is_unknown = ~(abs(z - x) < _WILD)
        return Read(np.where(is_unknown, 0, x), np.where(is_unknown, 0, z - x), is_unknown)

    def _expanded(self, block: Block) -> Floats:
        angles = 2 * np.pi * block.numbers[:, self.cyclic] / self.periods
        numbers = np.hstack([block.numbers[:, self.numbers], np.sin(angles), np.cos(angles)])
        own = Block(np.ascontiguousarray(numbers), block.codes[:, list(self.categories)])
        return self.one_hot.expand(own)

    def weights_by_column(self, weights: Floats, fields: Fields) -> dict[int, float]:
        """By the table's column."""
        sources = [fields.numbers[j] for j in (*self.numbers, *self.cyclic, *self.cyclic)]
        sources += [fields.codes[field] for field in self.categories]
        found = dict.fromkeys(sources, 0.0)
        for owner, weight in zip(self.one_hot.owners, abs(weights), strict=True):
            found[sources[owner]] += float(weight)
        return found


def without_wild_values(x: Floats) -> Floats:
    x = np.where(np.isnan(x).all(axis=0), 0, x)
    lower, upper = np.nanquantile(x, [0.05, 0.95], axis=0)
    reach = np.where(upper > lower, 3 * (upper - lower), np.inf)
    return np.where((x >= lower - reach) & (x <= upper + reach), x, np.nan)


def _scales(given: Floats) -> Floats:
    given = without_wild_values(given)
    mean, spread = np.nanmean(given, axis=0), np.nanstd(given, axis=0)
    factor = 1 / np.where(spread > 1e-12 * abs(mean), spread, np.inf)
    ends = (np.array([np.nanmin(given, axis=0), np.nanmax(given, axis=0)]) - mean) * factor
    return np.array([mean, factor, *ends])
