"""The training rows as the drift tests see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.model.baseline import Baseline, stretch_length
from offkilter.model.fitted import FittedModel
from offkilter.monitoring.tally import Scale, Tally, merged
from offkilter.native import threads
from offkilter.stats.dependence import autocorrelation_time
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.tables.rows import Rows

_MOST_PAIRED = 64
_MOST_LEVELS = 20
_DWARFS = 10
_PART_CELLS = 1 << 19


@dataclass(frozen=True)
class Reference:
    fitted: FittedModel
    baseline: Baseline

    @cached_property
    def is_measurement(self) -> Mask:
        return count_values(self.baseline.as_written) >= FEW_VALUES

    @cached_property
    def scale(self) -> Scale:
        gaussian, schema = self.fitted.gaussian, self.fitted.schema
        numbers = slice(schema.n_numbers)
        factor = gaussian.moves[numbers] / gaussian.scale[numbers]
        paired = np.flatnonzero(self.is_measurement)[:_MOST_PAIRED]
        return Scale(gaussian.mean[numbers].copy(), factor, paired, schema.n_levels)

    @cached_property
    def own(self) -> Tally:
        return Tally.of(self.baseline.block, self.scale, self.baseline.written)

    def tally(self, rows: Rows) -> Tally | None:
        scale, parts = (
            self.scale,
            threads.slices(len(rows), max(256, _PART_CELLS // rows.n_columns)),
        )

        @np.errstate(all="ignore")
        def of_part(part: slice) -> Tally | None:
            fields = rows.field_block(part) if self.fitted.judged else None
            written = fields and fields.numbers[:, : len(scale.centre)]
            return Tally.of(self.fitted.in_main_mode(rows.block(part)), scale, written)

        return merged(threads.spread(of_part, parts)) if len(rows) else None

    @cached_property
    def z(self) -> Floats:
        """The numbers, clipped and standardised anew."""
        z = self.scale.standardised(self.baseline.numbers) - self.own.means
        return np.nan_to_num(
            z * ~np.isnan(self.baseline.numbers) / np.sqrt(self.own.variances), posinf=0, neginf=0
        )

    @cached_property
    def kurtosis(self) -> Floats:
        return (self.z**4).sum(axis=0) / self.own.counts

    @cached_property
    def times(self) -> Floats:
        """The autocorrelation time of each number column."""
        return self.times_of(self.z)

    def times_of(self, x: np.ndarray) -> Floats:
        return autocorrelation_time(x - x.mean(axis=0))

    def in_new_rows(self, times: Floats) -> Floats:
        """What outlasts a good part of a stretch may last as long as the way to the next."""
        is_long = times > (stretch_length(self.baseline) / 4 if self.baseline.is_unbroken else 2)
        return times * np.where(is_long, self.baseline.thinning, 1)

    @cached_property
    def longest_runs(self) -> Ints:
        """Of equal values, in each number column and then of whole rows. One run that dwarfs all
        others is a freeze among the training rows, and excuses no other."""
        longest = self.own.runs.longest.copy()
        for j in np.flatnonzero((longest[:-1] > _DWARFS) & self.is_measurement):
            changes = np.flatnonzero(
                np.diff(self.baseline.as_written[:, j], prepend=np.nan, append=np.nan)
            )
            second = np.sort(np.append(0, np.diff(changes)))[-2]
            if longest[j] > _DWARFS * second:
                longest[j] = second
        return longest

    def common_levels(self, category: int) -> Ints:
        counts = self.own.levels[category][1:-1]
        return np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(counts))]

    @cached_property
    def correlation_variances(self) -> Floats:
        """Of each pair's correlation, as a multiple of that in normal data."""
        z = self.z[:, self.scale.paired]
        r, squares, n = self.own.correlations(self.scale.paired), z * z, len(z)
        both, skew = squares.T @ squares / n, (squares * z).T @ z / n
        fourth = both.diagonal()
        variance = both - r * (skew + skew.T) + r**2 / 4 * (fourth + fourth[:, None] + 2 * both)
        return np.maximum(variance / (1 - r**2) ** 2, 1)
