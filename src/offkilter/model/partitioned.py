"""Training rows that stay where they are, and are visited again whenever a method needs them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.errors import OffkilterError
from offkilter.model.baseline import stretches
from offkilter.model.training import SAMPLE_ROWS, Keys, TrainingRows
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.moments import PartialMoments
from offkilter.stats.sampling import draw
from offkilter.tables.frames import Cells
from offkilter.tables.partitions import Partitions, merge
from offkilter.tables.rows import Adjustment, Block, Rows, stack
from offkilter.tables.tallies import copied

MOST_HELD_ROWS = 100_000
_MOST_HELD_CELLS = 4_000_000
_MOST_FETCHED_CELLS = 10_000_000
# Up to this width, moments cost less than reading the table again in case they are wanted.
_CHEAP_MOMENTS = 256


@dataclass(frozen=True)
class Encoding:
    """How each part becomes training rows. It is small, and travels to wherever the parts are."""

    usable_rows: Callable[[int, Cells], Rows]  # of a part that starts at that row
    one_hot: OneHot
    seed: int
    lengths: tuple[int, ...]  # of the parts, empty rows included
    counts: tuple[int, ...]  # of their usable rows
    skipped: tuple[Ints, ...] = ()  # each part's rows that were set apart, if any were
    adjust: Adjustment | None = None

    def rows(self, number: int, cells: Cells) -> TrainingRows:
        if self.lengths[number : number + 1] != (cells.n_rows,):
            raise _changed()
        rows = replace(self.usable_rows(sum(self.lengths[:number]), cells), adjust=self.adjust)
        if self.skipped:
            usable = rows.positions(np.arange(len(rows)))
            rows = rows.only(np.flatnonzero(~np.isin(usable, self.skipped[number])))
        return TrainingRows(rows, self.one_hot, self.seed)

    def draw(self, max_rows: int) -> Ints:
        """The positions of the very rows that a fit in memory would draw."""
        return draw(self.seed, sum(self.counts), max_rows)


class Gathered(NamedTuple):
    """Some rows by their positions, and what was summed up on the way."""

    counts: tuple[int, ...]
    block: Block
    ranges: tuple[Floats, Floats] | None
    summary: PartialMoments | None

    def merge(self, later: Gathered) -> Gathered:
        ranges, summary = self.ranges or later.ranges, self.summary or later.summary
        if self.ranges and later.ranges:
            low, high = zip(self.ranges, later.ranges, strict=True)
            ranges = np.fmin(*low), np.fmax(*high)
        if self.summary and later.summary:
            summary = PartialMoments.merged([self.summary, later.summary])
        block = stack([self.block, later.block])
        return Gathered(self.counts + later.counts, block, ranges, summary)


@dataclass(frozen=True, kw_only=True)
class PartitionedRows(TrainingRows):
    """`held` is a uniform sample. A sample of a stated size is the one drawn in memory."""

    partitions: Partitions
    encoding: Encoding
    positions: Ints  # of the held rows
    known_summary: PartialMoments | None
    cut_short: list[int | None] = field(default_factory=list)  # requests that got `held` instead

    @classmethod
    def of(cls, partitions: Partitions, encoding: Encoding, keys: Keys | None) -> TrainingRows:
        """`encoding.counts` may be a guess. If it is wrong, the parts are visited twice."""
        one_hot, seed = encoding.one_hot, encoding.seed
        summed = one_hot.starts[-1] <= _CHEAP_MOMENTS
        positions = _held_positions(encoding)
        found = _gather(partitions, encoding, positions, summed, "Learning")
        if found.counts != encoding.counts:
            if len(found.counts) != len(encoding.counts):
                raise _changed()
            encoding = replace(encoding, counts=found.counts)
            positions = _held_positions(encoding)
            found = found._replace(block=_fetch(partitions, encoding, positions))
        if len(positions) == sum(encoding.counts):
            in_table = _table_positions(partitions, encoding, positions)
            return TrainingRows(Rows(*found.block), one_hot, seed, in_table=in_table, keys=keys)
        return cls(
            Rows(*found.block),
            one_hot,
            seed,
            keys=keys,
            known_ranges=found.ranges,
            partitions=partitions,
            encoding=encoding,
            positions=positions,
            known_summary=found.summary,
        )

    @property
    def n_rows(self) -> int:
        return sum(self.encoding.counts)

    def sampling_note(self, has_contamination: bool) -> str:
        sample = f"a uniform sample of {len(self.held):,} of the {self.n_rows:,} rows"
        note = f" The model comes from {sample}." * bool(self.cut_short)
        return note + f" That share is of {sample}." * has_contamination

    @property
    def _most_fetched(self) -> int:
        return max(MOST_HELD_ROWS, _MOST_FETCHED_CELLS // self.held.n_columns)

    def index(self, max_rows: int | None = None) -> Ints:
        """A row that is not held is given its neighbour's place, and so its neighbour's fold."""
        if max_rows is None or max_rows > self._most_fetched:
            return np.arange(len(self.held))
        places = np.searchsorted(self.positions, self.encoding.draw(max_rows))
        return places.clip(max=len(self.held) - 1)

    def block(self, max_rows: int | None = None) -> Block:
        if max_rows is None or max_rows > self._most_fetched:
            self.cut_short.append(max_rows)
            return self.held.block()
        if max_rows == SAMPLE_ROWS:
            return self.sample
        fetched = _fetch(self.partitions, self.encoding, self.encoding.draw(max_rows))
        return Rows(*fetched).block()

    def map_blocks[Result](self, work: Callable[[Block], Result]) -> list[Result]:
        """Results that can `merge` are merged as they come, which keeps the list short."""
        return self.partitions.fold(partial(_mapped, self.encoding, work), "Counting").results

    def at(self, positions: Ints) -> Block:
        places = np.searchsorted(self.positions, positions).clip(max=len(self.positions) - 1)
        if (self.positions[places] == positions).all():
            return self.held.block(places)
        return _fetch(self.partitions, self.encoding, positions)

    def table_positions(self, positions: Ints) -> Ints:
        return _table_positions(self.partitions, self.encoding, positions)

    def without(self, positions: Ints, adjust: Adjustment | None = None) -> TrainingRows:
        old, starts = self.encoding, np.cumsum([0, *self.encoding.lengths])
        rows = self.table_positions(positions)
        new = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        counts = tuple(count - len(each) for count, each in zip(old.counts, new, strict=True))
        earlier = old.skipped or [rows[:0]] * len(new)
        skipped = tuple(np.append(earlier[at], own - starts[at]) for at, own in enumerate(new))
        encoding = replace(old, counts=counts, skipped=skipped, adjust=adjust or old.adjust)
        return self.of(self.partitions, encoding, self.keys)

    @property
    def sample_positions(self) -> Ints:
        return self.positions[self.sample_index]

    @cached_property
    def summary(self) -> PartialMoments:
        summary = self.known_summary
        if summary is None:
            nowhere = np.empty(0, np.intp)
            summary = _gather(self.partitions, self.encoding, nowhere, True, "Learning").summary
        assert summary is not None
        return summary


def _held_positions(encoding: Encoding) -> Ints:
    """The rows that set the limit and the baseline, and as many others as there is room for."""
    room = _MOST_HELD_CELLS // encoding.one_hot.starts[-1]
    n, most = sum(encoding.counts), min(max(room, SAMPLE_ROWS), MOST_HELD_ROWS)
    if n <= most:
        return np.arange(n)
    sample, rng = encoding.draw(SAMPLE_ROWS), np.random.default_rng([encoding.seed, n])
    sample = np.union1d(
        sample, stretches(n, encoding.one_hot.n_numbers + len(encoding.one_hot.n_levels))
    )
    others = rng.choice(n, most, replace=False)
    return np.union1d(sample, others[~np.isin(others, sample)][: max(most - len(sample), 0)])


def _gather(
    partitions: Partitions, encoding: Encoding, positions: Ints, summed: bool, label: str
) -> Gathered:
    starts = np.cumsum([0, *encoding.counts])
    return partitions.fold(partial(_gathered, encoding, positions, starts, summed), label)


def _fetch(partitions: Partitions, encoding: Encoding, positions: Ints) -> Block:
    found = _gather(partitions, encoding, positions, False, "Sampling")
    if found.counts != encoding.counts:
        raise _changed()
    return found.block


def _gathered(
    encoding: Encoding, positions: Ints, starts: Ints, summed: bool, number: int, cells: Cells
) -> Gathered:
    rows = encoding.rows(number, cells)
    n, start = rows.n_rows, starts[number]
    own = _within(positions, start, n)
    ranges, summary = rows.ranges if n else None, rows.summary if n and summed else None
    return Gathered((n,), rows.held.block(own), ranges, summary)


def _within(positions: Ints, start: int, count: int) -> Ints:
    """Those of the sorted positions that fall in a part, counted from its start."""
    return positions[slice(*np.searchsorted(positions, [start, start + count]))] - start


def _table_positions(partitions: Partitions, encoding: Encoding, positions: Ints) -> Ints:
    if encoding.counts == encoding.lengths:
        return positions
    return np.concatenate(
        partitions.fold(partial(_located, encoding, positions), "Counting").results
    )


def _located(encoding: Encoding, positions: Ints, number: int, cells: Cells) -> _Results:
    rows, start = encoding.rows(number, cells), sum(encoding.counts[:number])
    own = _within(positions, start, rows.n_rows)
    return _Results([sum(encoding.lengths[:number]) + rows.table_positions(own)])


def fetch_keys(
    partitions: Partitions, lengths: tuple[int, ...], columns: list[int], rows: Ints
) -> list[pl.Series]:
    parts = partitions.fold(partial(_keys_of_part, lengths, columns, rows), "Sampling").results
    return pl.concat(parts, how="vertical_relaxed").get_columns()


def _keys_of_part(
    lengths: tuple[int, ...], columns: list[int], rows: Ints, number: int, cells: Cells
) -> _Results:
    start = sum(lengths[:number])
    own = _within(rows, start, cells.n_rows)
    return _Results([copied(pl.DataFrame(cells.gather(columns, own)))] * bool(len(own)))


class _Results(NamedTuple):
    results: list[Any]

    def merge(self, later: _Results) -> _Results:
        results = self.results + later.results
        can_merge = results and hasattr(results[0], "merge")
        return _Results([reduce(merge, results)] if can_merge else results)


def _mapped(
    encoding: Encoding, work: Callable[[Block], Any], number: int, cells: Cells
) -> _Results:
    return _Results([]).merge(_Results(encoding.rows(number, cells).map_blocks(work)))


def _changed() -> OffkilterError:
    return OffkilterError(
        "The table changed while it was being read, and a large table is read more than once. "
        "Fit on a copy that stays as it is."
    )
