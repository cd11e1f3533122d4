"""From rows to final scores and p-values: the part of a fitted detector that all methods share."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.calibration.blank_rows import BlankRows, count_blanks
from offkilter.errors import OffkilterError
from offkilter.logs.model import Log
from offkilter.model.baseline import Baseline
from offkilter.model.facts import Facts
from offkilter.model.retired import Rescaling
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
from offkilter.teaching.allowances import Allowances
from offkilter.teaching.known_faults import KnownFaults
from offkilter.teaching.lessons import Lessons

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
    lessons: Lessons | None = None
    rescaling: Rescaling | None = None  # if columns were retired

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

    def with_schema(self, schema: Schema) -> FittedModel:
        """One whose columns have the same types and roles."""
        records = self.records and replace(
            self.records, fields=replace(self.records.fields, schema=schema)
        )
        return replace(self, schema=schema, records=records)

    def encode(self, cells: Cells, model_name: str) -> Rows:
        rows = self.schema.encode(cells, model_name)
        return rows if self.records is None else self.records.apply(cells, rows)

    def statistics(self, rows: Rows, n_jobs: int | None) -> Floats:
        """The published score of every row."""
        n = len(rows)
        if n <= 1:
            return self._statistics(*rows.screened(), rows.field_block()) if n else np.empty(0)
        parts, out = self.chunks(n), np.empty(n)

        hopeful = (
            not (self.support or self.modes or self.rules or self.lessons or self.rescaling)
            and self._scores_unscreened
        )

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
        if len(at := np.flatnonzero((statistics > self.threshold) != (p < self.alpha))):
            p[at] = np.where(p[at] < self.alpha, self.alpha, np.nextafter(self.alpha, 0))
        return p

    def adjusted(self, block: Block) -> Block:
        """The rows as the scorer, the support and the Gaussian are to see them."""
        moved = self.in_main_mode(block)
        if self.decimals is None:
            return moved
        return self.decimals.apply(moved, block.numbers, self.gaussian, self.one_hot)

    def in_main_mode(self, block: Block) -> Block:
        block = self.without_modes(block)
        if self._allowances is None:
            return block
        return self._allowances.likeliest(block, self.gaussian, self.one_hot)

    def without_modes(self, block: Block) -> Block:
        return block if self.modes is None else self.modes.apply(block)

    @cached_property
    def _allowances(self) -> Allowances | None:
        return None if self.lessons is None else self.lessons.allowances

    @cached_property
    def faults(self) -> KnownFaults | None:
        return None if self.lessons is None else self.lessons.faults

    def raw_scores(self, block: Block) -> Floats:
        scores = finite(self.scorer.score_rows(block))
        return scores if self.rescaling is None else finite(self.rescaling.apply(scores))

    def surprisals(self, statistics: Floats) -> Floats:
        return self.distribution.surprisal(finite(self.scorer.from_statistic(statistics)))

    def features(self, block: Block, surprisals: Floats) -> Floats:
        """By which a row is held against the confirmed faults."""
        x = self.one_hot.expand(self.without_modes(block))
        is_blank = np.isnan(x)
        return np.column_stack([np.where(is_blank, self.gaussian.mean, x), surprisals])

    @cached_property
    def retired(self) -> Mask:
        return np.array([column.is_retired for column in self.schema.watched])

    @cached_property
    def baseline_in_use(self) -> Baseline | None:
        """As new rows come: without the retired columns."""
        if self.baseline is None or not self.retired.any():
            return self.baseline
        numbers, codes = self.baseline.block.without(self.retired[None])
        written = np.where(self.retired[: numbers.shape[1]], np.nan, self.baseline.as_written)
        return replace(self.baseline, numbers=numbers, codes=codes, written=written)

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
        statistics = self.without_faults(block, fields)
        if self.faults is not None:
            surprisals = self.faults.surprisal(self.features(block, self.surprisals(statistics)))
            statistics = self.scorer.to_statistic(self.distribution.score_at(surprisals))
        unusable = self.unusable(block, unreadable)
        if unusable is not None and unusable.any():
            statistics = np.where(unusable, np.maximum(statistics, self._floor), statistics)
        return statistics

    def without_faults(self, block: Block, fields: Block | None) -> Floats:
        """The statistics before confirmed faults have their say. Made-up rows, which lack the
        `fields` that rules read, break no rule."""
        breaches = None
        if self.rules and self.records and (fields or not self.records.changes_rows):
            breaches = self.rules.surprisal(fields or block)
        statistics = self._as_given(moved := self.without_modes(block), breaches)
        if self._allowances is not None and len(at := np.flatnonzero(statistics > self._high)):
            for variant in self._allowances.variants(moved.take(at), self.gaussian, self.one_hot):
                kinder = self._as_given(variant, None if breaches is None else breaches[at])
                statistics[at] = np.minimum(statistics[at], kinder)
        return self._unrounded(statistics, block, breaches)

    def _as_given(self, block: Block, breaches: Floats | None) -> Floats:
        scores = self.raw_scores(block)
        if self.blank_rows is not None and not block.is_plain():
            scores = self.blank_rows.levelled(scores, count_blanks(block) - self.retired.sum())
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


def require_baseline(fitted: FittedModel, purpose: str) -> Baseline:
    if fitted.baseline_in_use is None:
        raise OffkilterError(
            "This model was saved by an earlier version, and lacks the sample of training rows "
            f"that {purpose}. Fit it again."
        )
    return fitted.baseline_in_use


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
