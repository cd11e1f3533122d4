"""What the drift tests need of a table, summed a part at a time in bounded memory."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.monitoring.runs import Runs
from offkilter.native.compiling import kernel
from offkilter.tables.rows import Block

CLIP = 4.0  # standard deviations; a few gross rows are no drift
_MOST_SEGMENTS = 512
_MOST_HASHES = 1 << 15


class Scale(NamedTuple):
    """How rows are summed: the same for the training rows and for every part of a table."""

    centre: Floats
    factor: Floats
    paired: Ints  # the columns whose correlations are followed
    n_levels: tuple[int, ...]

    def standardised(self, numbers: Floats) -> Floats:
        """Clipped, and 0 for a blank."""
        return np.nan_to_num(((numbers - self.centre) * self.factor).clip(-CLIP, CLIP))


class Segments(NamedTuple):
    """Sums over consecutive rows, which tell about where a shift began."""

    lengths: Ints
    counts: Floats  # of values, in each column
    sums: Floats

    def merge(self, later: Segments) -> Segments:
        parts = [np.concatenate(pair) for pair in zip(self, later, strict=True)]
        lengths = parts[0]
        if len(lengths) > _MOST_SEGMENTS:
            places = (np.cumsum(lengths) - lengths) * (_MOST_SEGMENTS // 2) // lengths.sum()
            starts = np.unique(places, return_index=True)[1]
            parts = [np.add.reduceat(each, starts) for each in parts]
        return Segments._make(parts)


class Tally(NamedTuple):
    n_rows: int
    segments: Segments
    squares: Floats
    steps: Floats  # the squared differences between neighbours
    raw_sums: Floats  # of the numbers themselves, for a reason to quote
    ends: Floats  # the first and last row, standardised
    products: Floats
    levels: list[Ints]  # each category's counts: blank, the levels, unseen
    runs: Runs  # of each number column, and last of whole rows
    hashes: Floats  # the lowest of the distinct rows', which are uniform on [0, 1)

    @classmethod
    def of(cls, block: Block, scale: Scale, written: Floats | None = None) -> Tally:
        """`block` has at least one row. Only the numbers as `written` show a freeze."""
        x, n = block.numbers, block.n_rows
        size = -(-n // (_MOST_SEGMENTS // 2))
        lengths = np.diff(np.append(np.arange(0, n, size), n))
        z, counts, sums, (squares, steps, raw_sums) = _sum(x, scale.centre, scale.factor, size)
        paired = z if len(scale.paired) == z.shape[1] else z.take(scale.paired, axis=1)
        x = x if written is None else np.ascontiguousarray(written)
        hashes = _hash_rows(x.view(np.uint64), block.codes)
        return cls(
            n,
            Segments(lengths, counts, sums),
            squares,
            steps,
            raw_sums,
            z[[0, -1]],
            paired.T @ paired,
            [
                np.bincount(codes + 1, minlength=count + 2)
                for codes, count in zip(block.codes.T, scale.n_levels, strict=True)
            ],
            Runs.of(np.column_stack([x, hashes])),
            _lowest(hashes),
        )

    def merge(self, later: Tally) -> Tally:
        return Tally(
            self.n_rows + later.n_rows,
            self.segments.merge(later.segments),
            self.squares + later.squares,
            self.steps + later.steps + (later.ends[0] - self.ends[1]) ** 2,
            self.raw_sums + later.raw_sums,
            np.array([self.ends[0], later.ends[1]]),
            self.products + later.products,
            [mine + other for mine, other in zip(self.levels, later.levels, strict=True)],
            self.runs.merge(later.runs),
            _lowest(np.append(self.hashes, later.hashes[later.hashes < self._hash_bound])),
        )

    @property
    def _hash_bound(self) -> float:
        return self.hashes[-1] if len(self.hashes) == _MOST_HASHES else 1.0

    @property
    def n_repeated(self) -> int:
        """Rows that equal an earlier one. Among many, it is estimated to about 0.5% of the rows."""
        return max(round(self.n_rows - len(self.hashes) / self._hash_bound), 0)

    @property
    def counts(self) -> Floats:
        return self.segments.counts.sum(axis=0)

    @property
    def means(self) -> Floats:
        return self.segments.sums.sum(axis=0) / self.counts

    @property
    def variances(self) -> Floats:
        return np.maximum(self.squares / self.counts - self.means**2, 0)

    @property
    def autocorrelation_times(self) -> Floats:
        """As of a first-order autoregression, which a shift among the rows hardly lengthens."""
        half_steps = self.steps / (2 * np.maximum(self.counts - 1, 1))
        times = 2 * self.variances / half_steps - 1
        return np.where(np.isfinite(times), times, 1).clip(1)

    def correlations(self, paired: Ints) -> Floats:
        means = self.segments.sums.sum(axis=0)[paired] / self.n_rows
        covariance = self.products / self.n_rows - np.outer(means, means)
        spread = np.sqrt(covariance.diagonal())
        return (covariance / np.outer(spread, spread)).clip(-0.9999, 0.9999)


class Part(NamedTuple):
    """A partition's tally, which an empty one lacks."""

    tally: Tally | None

    def merge(self, later: Part) -> Part:
        return Part(merged([self.tally, later.tally]))


def merged(tallies: list[Tally | None]) -> Tally | None:
    """None stands for no rows."""
    present = [tally for tally in tallies if tally is not None]
    return reduce(Tally.merge, present) if present else None


def _lowest(hashes: Floats) -> Floats:
    ordered = np.sort(hashes)
    return ordered[np.append(True, ordered[1:] > ordered[:-1])][:_MOST_HASHES]


@kernel
def _sum(
    x: Floats, centre: Floats, factor: Floats, size: int
) -> tuple[Floats, Floats, Floats, Floats]:
    z, totals = np.zeros(x.shape), np.zeros((3, x.shape[1]))
    counts = np.zeros(((len(x) - 1) // size + 1, x.shape[1]))
    sums = np.zeros(counts.shape)
    for i in range(len(x)):
        segment = i // size
        for j in range(x.shape[1]):
            if x[i, j] == x[i, j]:
                z[i, j] = min(max((x[i, j] - centre[j]) * factor[j], -CLIP), CLIP)
                counts[segment, j] += 1
                sums[segment, j] += z[i, j]
                totals[0, j] += z[i, j] ** 2
                totals[2, j] += x[i, j]
            if i:
                totals[1, j] += (z[i, j] - z[i - 1, j]) ** 2
    return z, counts, sums, totals


@kernel
def _hash_rows(bits: np.ndarray, codes: Ints) -> Floats:
    out, odd, half = np.empty(len(bits)), np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for i in range(len(bits)):
        mixed = odd
        for cell in bits[i]:
            mixed = (mixed ^ cell ^ (cell >> half)) * odd
            mixed ^= mixed >> half
        for code in codes[i]:
            mixed = (mixed ^ np.uint64(code + 1)) * odd
            mixed ^= mixed >> half
        out[i] = ((mixed * odd) >> np.uint64(11)) / 2.0**53
    return out
