"""The rows that a method learns from."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints, Mask
from offkilter.calibration.folds import N_FOLDS, deal_folds, group_starts
from offkilter.calibration.new_rows import completed, lacks_complete_rows, wander
from offkilter.calibration.units import Units, find_units
from offkilter.model.baseline import Baseline, stretches
from offkilter.native import columns, threads
from offkilter.native.matrices import all_finite
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.dependence import may_depend
from offkilter.stats.gaussian import Gaussian
from offkilter.stats.level_counts import LevelCounts
from offkilter.stats.moments import MAX_INCOMPLETE_ROWS, PartialMoments
from offkilter.stats.sampling import draw
from offkilter.tables.rows import Adjustment, Block, CompleteBlock, Rows

SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 1 << 19

type Keys = Callable[[Ints], list[pl.Series]]  # the ID and time cells of some rows of the table


@dataclass(frozen=True)
class TrainingRows:
    """Learn from `sample`, from `block()`, or exactly and in bounded memory by `map_blocks`."""

    held: Rows  # all the rows, or a uniform sample of those that were streamed
    one_hot: OneHot
    seed: int
    meets_blanks: bool = True  # false for a refit that scores only complete held-out rows
    known_ranges: tuple[Floats, Floats] | None = None
    growth: float = 1.0  # for a part, how many times larger the sample is
    in_table: Ints | None = None  # the positions in the user's table of rows that were copied out
    keys: Keys | None = None
    is_altered: bool = False  # `held_out` has other numbers than the sample

    @property
    def n_rows(self) -> int:
        """How many rows `map_blocks` visits."""
        return len(self.held)

    @property
    def n_levels(self) -> tuple[int, ...]:
        return self.one_hot.n_levels

    def sampling_note(self, has_contamination: bool) -> str:
        """What was learnt from a sample only because the table was read in parts."""
        return ""

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def index(self, max_rows: int | None = None) -> Ints:
        """Positions in `held` of a uniform sample, in table order. It is the same on every call."""
        return draw(self.seed, len(self.held), max_rows)

    def block(self, max_rows: int | None = None) -> Block:
        """The rows at `index(max_rows)`."""
        if max_rows is None or len(self.held) <= max_rows:
            return self.sample if len(self.held) <= SAMPLE_ROWS else self.held.block()
        return self.held.block(self.index(max_rows))

    def map_blocks[Result](self, work: Callable[[Block], Result]) -> list[Result]:
        """`work` on every row, a block at a time and in order, spread over threads."""
        width = self.one_hot.starts[-1]
        size = max(min(_BLOCK_CELLS // width, 32768), 16 * width)
        parts = threads.slices(len(self.held), size)
        return threads.spread(lambda part: work(self.held.block(part)), parts)

    def find(self, test: Callable[[Block], Mask]) -> Ints:
        """The positions, among the rows that `map_blocks` visits, of those that pass."""
        parts = self.map_blocks(partial(_passing, test))
        starts = np.cumsum([0, *(n for n, _ in parts)])
        return np.concatenate([start + at for start, (_, at) in zip(starts, parts, strict=False)])

    def at(self, positions: Ints) -> Block:
        return self.held.block(positions)

    def table_positions(self, positions: Ints) -> Ints:
        """Where those rows stand in the user's table, which may also have empty rows."""
        positions = self.held.positions(positions)
        return positions if self.in_table is None else self.in_table[positions]

    def without(self, positions: Ints, adjust: Adjustment | None = None) -> TrainingRows:
        held = self.held.only(np.delete(np.arange(len(self.held)), positions))
        return self._with(replace(held, adjust=adjust or held.adjust))

    def _with(self, held: Rows) -> TrainingRows:
        return TrainingRows(held, self.one_hot, self.seed, in_table=self.in_table, keys=self.keys)

    @property
    def sample_positions(self) -> Ints:
        return self.sample_index

    @cached_property
    def sample_index(self) -> Ints:
        return self.index(SAMPLE_ROWS)

    @cached_property
    def sample(self) -> Block:
        """The rows whose held-out scores set the limit: all of them, up to SAMPLE_ROWS."""
        whole = len(self.held) <= SAMPLE_ROWS
        return self.held.block() if whole else self.held.block(self.sample_index)

    @cached_property
    def folds(self) -> Ints:
        """The fold of each row of the sample."""
        return deal_folds(self.sample, self.units)

    @cached_property
    def units(self) -> Units | None:
        if self.keys is None:
            return None
        keys = self.keys(self.table_positions(self.sample_positions))
        return find_units(keys, self.sample.numbers)

    @cached_property
    def order(self) -> Ints | slice:
        """Of the sample, with like rows side by side."""
        return slice(None) if self.units is None else self.units.order

    @property
    def baseline_positions(self) -> Ints:
        if self.units is None:
            return stretches(self.n_rows, self.held.n_columns)
        return self.sample_positions[
            self.units.order[stretches(self.sample.n_rows, self.held.n_columns)]
        ]

    def baseline(self) -> Baseline:
        block = self.at(self.baseline_positions)
        is_unbroken = self.units is None or self.n_rows == self.sample.n_rows
        return Baseline(*block, self.n_rows / block.n_rows, is_unbroken)

    def in_baseline(self, at: Ints, values: Floats) -> Floats:
        """The `values` of the sample's rows `at`, for the baseline's rows. NaN for the others."""
        wanted, known = self.baseline_positions, self.sample_positions[at]
        places = np.searchsorted(known[:-1], wanted)
        return np.where(known[places] == wanted, values[places], np.nan)

    def level_counts(self) -> LevelCounts:
        count = partial(_count_levels, np.array(self.n_levels, int))
        if not self.n_levels or self.n_rows == self.sample.n_rows:
            return count(self.sample)
        return reduce(LevelCounts.merge, self.map_blocks(count))

    def later(self) -> tuple[TrainingRows, float] | None:
        """If the rows are worth only a few independent ones: these rows, to be held out as later
        ones may be, and that number."""
        block, has_lots = (
            self.sample.take(self.order),
            self.units and self.units.numbers is not None,
        )
        if not may_depend(block.numbers):
            return None
        found = wander(block.numbers, [] if has_lots else group_starts(block), self.rng())
        if found is None:
            return None
        numbers = self.sample.numbers.copy()
        numbers[self.order] += found[0]
        return self.holding_out(self.held_out._replace(numbers=numbers)), found[1]

    def complete(self) -> TrainingRows | None:
        """If few rows are without blanks: these rows, to be held out with their blanks filled."""
        block = self.held_out
        if type(block) is CompleteBlock or not lacks_complete_rows(block.numbers):
            return None
        x = completed(self.one_hot.expand(block), self.gaussian, self.rng())
        numbers = np.ascontiguousarray(x[:, : self.one_hot.n_numbers])
        return self.holding_out(block._replace(numbers=numbers))

    def holding_out(self, block: Block) -> TrainingRows:
        rows = copy(self)  # with what it has worked out so far
        has_gaps = self._held_out_has_gaps or bool(block.blanks().any())
        vars(rows).update(is_altered=True, held_out=block, _held_out_has_gaps=has_gaps)
        return rows

    def folds_at(self, index: Ints) -> Ints:
        """The folds of any rows of `held`."""
        return self.folds[np.searchsorted(self.sample_index, index).clip(max=len(self.folds) - 1)]

    def part(self, kept: Mask | Ints) -> TrainingRows:
        """Some rows of the sample, to be learnt from as if there were no others."""
        rows = Rows(*self.sample.take(kept), complete=type(self.sample) is CompleteBlock)
        growth = self.sample.n_rows / max(len(rows), 1)
        return TrainingRows(rows, self.one_hot, self.seed, self._held_out_has_gaps, growth=growth)

    @cached_property
    def held_out(self) -> Block:
        """The sample as its folds' models see it: a level confined to one fold is unseen."""
        codes = self.sample.codes.copy()
        for column, n_levels in zip(codes.T, self.n_levels, strict=True):
            present = np.zeros((n_levels + 1, N_FOLDS), bool)  # blanks land in the last row
            present[column, self.folds] = True
            confined = present.sum(axis=1) == 1
            confined[-1] = False
            column[confined[column]] = n_levels
        return self.sample._replace(codes=codes)

    @cached_property
    def _held_out_has_gaps(self) -> bool:
        numbers, codes = self.held_out
        if self.held_out.is_plain():
            return False
        return not all_finite(numbers) or bool(((codes < 0) | (codes == self.n_levels)).any())

    def only(self, index: Ints) -> TrainingRows:
        """Some rows of `held`, as the whole of a table."""
        return self._with(self.held.only(index))

    @cached_property
    def expanded(self) -> Floats:
        """The sample, one-hot encoded, with NaN for blanks."""
        return self.one_hot.expand(self.sample)

    @cached_property
    def summary(self) -> PartialMoments:
        """Of every row, one-hot encoded."""
        if self.n_rows == self.sample.n_rows:
            return self._sample_summary
        keep, one_hot = min(1.0, 2 * MAX_INCOMPLETE_ROWS / self.n_rows), self.one_hot
        return PartialMoments.merged(
            self.map_blocks(lambda rows: PartialMoments.of(one_hot.expand(rows), keep))
        )

    @cached_property
    def _sample_summary(self) -> PartialMoments:
        return PartialMoments.of(self.expanded)

    @cached_property
    def gaussian(self) -> Gaussian:
        """A steady Gaussian of the sample. It fills blanks and says what a cell should be."""
        return self.sample_gaussian.shrunk()

    @cached_property
    def sample_gaussian(self) -> Gaussian:
        return Gaussian.fit(self._sample_summary, self.expanded, self.one_hot.n_tied, self.growth)

    def exact_gaussian(self, columns: Ints) -> Gaussian:
        """Of every row, over some columns of the one-hot matrix."""
        x = self.expanded
        if len(columns) < x.shape[1]:
            x = x[: SAMPLE_ROWS // 5, columns]
        elif self.n_rows == len(x):
            return self.sample_gaussian
        return Gaussian.fit(self.summary.only(columns), x, self.one_hot.n_tied, self.growth)

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """The least and greatest value of each number column over every row."""
        if self.known_ranges is not None:
            return self.known_ranges
        parts = np.array(self.map_blocks(lambda rows: columns.ranges(rows.numbers)[:2]))
        return parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)


def _passing(test: Callable[[Block], Mask], block: Block) -> tuple[int, Ints]:
    return block.n_rows, np.flatnonzero(test(block))


def _count_levels(n_levels: Ints, block: Block) -> LevelCounts:
    return LevelCounts.of(block.codes, n_levels)
