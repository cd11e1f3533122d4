"""From rows to final scores and p-values: the part of a fitted detector that all methods share."""

from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.calibration.blank_rows import BlankRows, count_blanks
from offkilter.logs.model import Log
from offkilter.model.baseline import Baseline
from offkilter.model.facts import Facts
from offkilter.model.scorer import Scorer
from offkilter.model.set_apart import SetApart
from offkilter.model.support import Support
from offkilter.native import threads
from offkilter.native.matrices import all_finite
from offkilter.preprocessing.decimals import Decimals
from offkilter.preprocessing.one_hot import OneHot
from offkilter.preprocessing.rare_modes import RareModes
from offkilter.records.model import Records
from offkilter.records.rules import Rules
from offkilter.stats.distributions import LARGEST_SCORE, Distribution
from offkilter.stats.gaussian import Gaussian
from offkilter.stored import Stored
from offkilter.tables.frames import Cells
from offkilter.tables.rows import Block, CompleteBlock, Rows
from offkilter.tables.schema import Schema

# Of a row that cannot be scored: it has no values, or text or infinity for a number.
UNUSABLE_SURPRISAL = float(-np.log(1e-9))
_ROWS_TO_TELL_A_RATE = 5  # expected beyond the limit
_HIGH_SHARE = 0.05
_WEAKER = 0.2
_CHUNK_CELLS = 1 << 19
_FEW_ROWS, _FEW_NARROW_ROWS, _FEW_CELLS = 32, 256, 4096
_FLOAT64 = np.dtype(np.float64)
_NO_CODES = np.empty((_FEW_NARROW_ROWS, 0), np.int32)


class FittedModel(Stored, tag="fitted-model"):
    """A row that leaves the training support adds that event's surprisal to the surprisal of its
    score, and gets the score that has the sum. Broken rules may raise it too. `distribution` is
    of these final scores."""

    schema: Schema
    n_rows: int
    scorer: Scorer
    support: Support | None
    gaussian: Gaussian  # says what a cell should have been
    raw_distribution: Distribution  # of the scorer's own scores
    distribution: Distribution
    blank_rows: BlankRows | None = None
    threshold: float = np.inf  # on the published statistic
    alpha: float = 0.0
    set_apart: tuple[SetApart, ...] = ()
    modes: RareModes | None = None
    decimals: Decimals | None = None
    baseline: Baseline | None = None
    log: Log | None = None
    group_note: str = ""  # on a rare mode, or on a large separate group in a scanned table
    records: Records | None = None
    facts: Facts | None = None

    @cached_property
    def one_hot(self) -> OneHot:
        return OneHot(self.schema.n_numbers, self.schema.n_levels)

    @cached_property
    def rules(self) -> Rules | None:
        return None if self.records is None else self.records.rules

    @cached_property
    def judged(self) -> dict[int, int]:
        """The numbers that are judged in context, each with its place there."""
        return {} if self.records is None else self.records.judged

    def encode(self, cells: Cells, model_name: str) -> Rows:
        rows = self.schema.encode(cells, model_name)
        return rows if self.records is None else self.records.apply(cells, rows)

    def statistics(self, rows: Rows, n_jobs: int | None) -> Floats:
        """The published score of every row."""
        n = len(rows)
        if n <= 1:
            return self._statistics(*rows.screened(), rows.field_block()) if n else np.empty(0)
        parts, out = self.chunks(n), np.empty(n)

        hopeful = not (self.support or self.modes or self.rules) and self._scores_unscreened

        @np.errstate(all="ignore")
        def score(part: slice) -> None:
            scores = self.scorer.score_unscreened(rows.unscreened(part)) if hopeful else None
            if scores is None:
                out[part] = self._statistics(
                    *rows.screened(part), rows.field_block(part) if self.rules else None
                )
            else:
                out[part] = self._unrounded(
                    self.scorer.to_statistic(scores), rows.unscreened(part), None
                )

        with threads.using(n_jobs):
            threads.spread(score, parts, "Scoring")
        return out

    @np.errstate(all="ignore")
    def rows_with_faults(self, rows: Rows) -> list[int]:
        """In a scan, those that break a rule whose breaches had no say in the limit."""
        if self.rules is None or not self.rules.show_faults.any():
            return []
        parts = (rows.field_block(part) or rows.block(part) for part in self.chunks(len(rows)))
        broken = [self.rules.broken(part)[self.rules.show_faults].any(axis=0) for part in parts]
        return np.flatnonzero(np.concatenate(broken)).tolist()

    def few_plain_rows(self, x: np.ndarray) -> Floats | None:
        """The statistics of a few rows that need no encoding, else None. It saves a third of
        the time of scoring one row."""
        if x.ndim != 2 or x.shape[1] != self._plain_width or not 0 < len(x) <= self._few_rows:
            return None
        if x.dtype is not _FLOAT64 or not x.flags.carray:
            if x.dtype.kind != "f":
                return None
            x = np.array(x, np.float64, order="C")
        if not all_finite(x):
            return None
        return self._statistics(CompleteBlock(x, _NO_CODES[: len(x)]), None, None)

    @property
    def _scores_unscreened(self) -> bool:
        return type(self.scorer).score_unscreened is not Scorer.score_unscreened

    @cached_property
    def _plain_width(self) -> int:
        """The number of columns, if each is a watched number."""
        is_plain = (
            self.schema.n_numbers == len(self.schema.columns) and not self.schema.alters_numbers
        )
        return self.schema.n_numbers if is_plain and self.log is None else -1

    @cached_property
    def _few_rows(self) -> int:
        narrow = min(_FEW_CELLS // self._plain_width, _FEW_NARROW_ROWS)
        return max(_FEW_ROWS, min(narrow, self.scorer.rows_for_one_thread))

    def chunks(self, n_rows: int, most: int | None = None) -> list[slice]:
        """Equal parts, an even number of them, however many threads there are."""
        most = min(
            most or self.scorer.chunk_rows, max(256, _CHUNK_CELLS // len(self.gaussian.mean))
        )
        alone = min(most, self.scorer.rows_for_one_thread)
        n_parts = 1 if n_rows <= alone else 2 * -(-n_rows // (2 * most))
        return threads.slices(n_rows, max(1, -(-n_rows // n_parts)))

    def limit_at(self, alpha: float) -> float:
        """In a small table, two or three long-tailed rows would put the limit out of any fault's
        reach. So few cannot tell a rate from its triple, and a missed fault is the worse error."""
        limit, ceiling = self.distribution.limit(alpha), self.scorer.ceiling
        if limit > ceiling and self.distribution.surprisal(np.array([ceiling])) >= -np.log(
            3 * alpha
        ):
            return ceiling if alpha * self.n_rows < _ROWS_TO_TELL_A_RATE else limit
        return limit

    def p_values(self, statistics: Floats, n_jobs: int | None = 1) -> Floats:
        def p_values(part: slice) -> Floats:
            with np.errstate(all="ignore"):
                return self.distribution.p_values(
                    finite(self.scorer.from_statistic(statistics[part]))
                )

        if len(statistics) <= 32768:
            p = p_values(slice(None))
        else:
            with threads.using(n_jobs):
                p = np.concatenate(threads.spread(p_values, threads.slices(len(statistics), 32768)))
        # Rounding must not put a p-value on the other side of alpha from its flag.
        below = np.minimum(p, np.nextafter(self.alpha, 0))
        return np.where(statistics > self.threshold, below, np.maximum(p, self.alpha))

    def adjusted(self, block: Block) -> Block:
        """The rows as the scorer, the support and the Gaussian are to see them."""
        moved = self.in_main_mode(block)
        if self.decimals is None:
            return moved
        return self.decimals.apply(moved, block.numbers, self.gaussian, self.one_hot)

    def in_main_mode(self, block: Block) -> Block:
        return block if self.modes is None else self.modes.apply(block)

    def raw_scores(self, block: Block) -> Floats:
        return finite(self.scorer.score_rows(block))

    def unusable(self, block: Block, unreadable: Mask | None) -> Mask | None:
        """The rows that cannot be scored, or None if there are surely none."""
        if unreadable is None and self._has_measurement:
            return None
        empty = empty_rows(block, self.schema)
        if unreadable is not None and unreadable.any():  # far quicker than looking row by row
            empty |= unreadable.any(axis=1)
        return empty

    @cached_property
    def _has_measurement(self) -> bool:
        return bool(self.schema.varying[: self.schema.n_numbers].any())

    @np.errstate(all="ignore")
    def _statistics(self, block: Block, unreadable: Mask | None, fields: Block | None) -> Floats:
        """Made-up rows, which lack the `fields` that rules read, break none."""
        breaches = None
        if self.rules and self.records and (fields or not self.records.changes_rows):
            breaches = self.rules.surprisal(fields or block)
        statistics = self._as_given(self.in_main_mode(block), breaches)
        statistics = self._unrounded(statistics, block, breaches)
        unusable = self.unusable(block, unreadable)
        if unusable is not None and unusable.any():
            statistics = np.where(unusable, np.maximum(statistics, self._floor), statistics)
        return statistics

    def _as_given(self, block: Block, breaches: Floats | None) -> Floats:
        scores = self.raw_scores(block)
        if self.blank_rows is not None and not block.is_plain():
            scores = self.blank_rows.levelled(scores, count_blanks(block))
        if self.support is not None:
            scores = raised(scores, self.support.surprisal(block), self.raw_distribution)
        if breaches is not None:
            scores = at_least(scores, breaches, self.raw_distribution)
        return self.scorer.to_statistic(scores)

    def _unrounded(self, statistics: Floats, block: Block, breaches: Floats | None) -> Floats:
        """Only high scores get a second look, so that precise rows cost next to nothing."""
        if self.decimals is None or not len(at := np.flatnonzero(statistics > self._high)):
            return statistics
        if len(at := at[self.decimals.half_ranges(block.take(at).numbers)[0]]):
            kinder = self._as_given(
                self.adjusted(block.take(at)), None if breaches is None else breaches[at]
            )
            statistics[at] = np.minimum(statistics[at], kinder)
        return statistics

    @cached_property
    def _high(self) -> float:
        return float(self.scorer.to_statistic(np.array([self.distribution.limit(_HIGH_SHARE)]))[0])

    @cached_property
    def _floor(self) -> float:
        """The least statistic of an unusable row. It is flagged whatever the limit."""
        surprisal = max(UNUSABLE_SURPRISAL, 1 - np.log(self.alpha or 1))
        floor = self.scorer.to_statistic(self.distribution.score_at(np.array([surprisal])))[0]
        limit = self.threshold if np.isfinite(self.threshold) else -np.inf
        return float(max(floor, np.nextafter(limit, np.inf)))


def raised(scores: Floats, surprisals: Floats, distribution: Distribution) -> Floats:
    """The scores that are more surprising than `scores` by `surprisals`."""
    at = np.flatnonzero(surprisals)
    if not len(at):
        return scores
    scores = scores.copy()
    higher = distribution.score_at(distribution.surprisal(scores[at]) + surprisals[at])
    scores[at] = finite(np.maximum(scores[at], higher))
    return scores


def at_least(scores: Floats, surprisals: Floats, distribution: Distribution) -> Floats:
    """The stronger evidence counts, so that common breaches of rules take at most half of alpha,
    and cannot push the limit out of a measurement's reach. The weaker one only breaks ties."""
    at = np.flatnonzero(surprisals)
    if not len(at):
        return scores
    scores, own = scores.copy(), distribution.surprisal(scores[at])
    higher = distribution.score_at(strongest(own, surprisals[at]))
    scores[at] = finite(np.maximum(scores[at], higher))
    return scores


def strongest(first: Floats, second: Floats) -> Floats:
    return np.maximum(first, second) + _WEAKER * np.minimum(first, second)


def finite(scores: Floats) -> Floats:
    """A score that overflowed belongs to a row beyond all others."""
    if abs(scores.item()) < LARGEST_SCORE if scores.size == 1 else all_finite(scores):
        return scores
    return np.nan_to_num(scores, nan=LARGEST_SCORE).clip(-LARGEST_SCORE, LARGEST_SCORE)


def empty_rows(block: Block, schema: Schema) -> Mask:
    """Rows with no value in any column that varies."""
    first = int(schema.varying.argmax())
    if first < schema.n_numbers:
        empty = np.isnan(block.numbers[:, first])
    else:
        empty = block.codes[:, first - schema.n_numbers] < 0
    if empty.any():
        empty[empty] = block.take(empty).blanks()[:, schema.varying].all(axis=1)
    return empty
