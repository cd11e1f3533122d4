"""Training rows that arrive in batches: exact moments of them all, and a bounded sample."""

from dataclasses import dataclass

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.model.baseline import Baseline, stretches
from offkilter.model.training import SAMPLE_ROWS, TrainingRows
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.moments import Moments, PartialMoments
from offkilter.stats.sampling import reservoir
from offkilter.tables.rows import Rows, stack


@dataclass(frozen=True, kw_only=True)
class Stream(TrainingRows):
    """`held` is a uniform sample, in order: the rows with the lowest random keys."""

    draws: Floats
    n_seen: int
    seen_summary: PartialMoments
    seen_ranges: tuple[Floats, Floats]

    @classmethod
    def of(cls, batch: TrainingRows, earlier: Stream | None = None) -> Stream:
        """`batch` may know more levels than `earlier`, listed after those that both know."""
        n_before = earlier.n_seen if earlier else 0
        seed = (earlier or batch).seed
        keys = np.random.default_rng([seed, n_before]).random(batch.n_rows)
        drawn = reservoir(keys, SAMPLE_ROWS)
        block, keys = batch.held.block(drawn), keys[drawn]
        in_table = n_before + batch.table_positions(drawn)
        summary, (low, high) = batch.summary, batch.ranges
        if earlier is not None:
            keys = np.append(earlier.draws, keys)
            drawn = reservoir(keys, SAMPLE_ROWS)
            block, keys = stack([earlier.sample, block]).take(drawn), keys[drawn]
            assert earlier.in_table is not None
            in_table = np.append(earlier.in_table, in_table)[drawn]
            widened = _widened(earlier.summary, earlier.one_hot, batch.one_hot)
            summary = PartialMoments.merged([widened, summary])
            low, high = np.fmin(low, earlier.ranges[0]), np.fmax(high, earlier.ranges[1])
        return cls(
            Rows(*block),
            batch.one_hot,
            seed,
            in_table=in_table,
            draws=keys,
            n_seen=n_before + batch.n_rows,
            seen_summary=summary,
            seen_ranges=(low, high),
        )

    @property
    def n_rows(self) -> int:
        return self.n_seen

    @property
    def baseline_positions(self) -> Ints:
        return stretches(len(self.held), self.held.n_columns)

    def baseline(self) -> Baseline:
        block = self.held.block(self.baseline_positions)
        return Baseline(*block, self.n_rows / block.n_rows, self.n_rows == len(self.held))

    @property
    def summary(self) -> PartialMoments:
        return self.seen_summary

    @property
    def ranges(self) -> tuple[Floats, Floats]:
        return self.seen_ranges


def _widened(summary: PartialMoments, old: OneHot, new: OneHot) -> PartialMoments:
    """With slots for the new levels, in which earlier rows have 0 (or NaN, where blank)."""
    if old.starts == new.starts:
        return summary
    first_old, first_new = (np.searchsorted(each.owners, new.owners) for each in (old, new))
    offset = np.arange(len(new.owners)) - first_new
    existed = offset < np.bincount(old.owners)[new.owners]
    source = first_old + offset * existed
    n, mean, scatter = summary.complete
    scatter = scatter[np.ix_(source, source)] * np.outer(existed, existed)
    incomplete = np.take(summary.incomplete, source, axis=1) * existed
    return PartialMoments(Moments(n, mean[source] * existed, scatter), incomplete, summary.weights)
