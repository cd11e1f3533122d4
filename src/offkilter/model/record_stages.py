"""Learning a table's context and rules, before a method sees its rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.model.sources import Source, TrainingSet
from offkilter.model.training import TrainingRows
from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.records.context import fit_context
from offkilter.records.fields import Dates, Fields, TextCheck
from offkilter.records.model import HeldOutScores, Records
from offkilter.records.patterns import Pattern
from offkilter.records.rules import fit_rules
from offkilter.records.sample import Sample
from offkilter.records.spelling import NONE, Speller
from offkilter.stats.sampling import draw
from offkilter.tables.column import Column
from offkilter.tables.frames import Cells
from offkilter.tables.rows import Block
from offkilter.tables.schema import Schema
from offkilter.tables.values import as_codes

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 200_000, 20_000, 4_000_000
_IDS_TO_TELL = 2000
_COMMON_GROUP, _FEWEST_IN_A_GROUP = 0.05, 30


class Plan(NamedTuple):
    """What a method wants of this stage."""

    by: str | None = None
    searches: bool = False  # for strong context and for every kind of rule
    takes_any_levels: bool = False
    is_scan: bool = False
    seed: int = 0
    is_log: bool = False
    settled: Records | None = None  # an earlier fit's, for training that continues


class Learning(NamedTuple):
    """What the later stages of the fit need of this one."""

    records: Records
    cells_at: Callable[[Ints], Cells]
    sample: Sample | None = None
    surprisals: Floats | None = None  # of the sample's rows, held out

    def moved(self, first_row: int) -> Learning:
        """Of rows that were only the end of a table."""
        sample, cells_at = self.sample, self.cells_at
        return self._replace(
            cells_at=lambda positions: cells_at(positions - first_row),
            sample=sample and replace(sample, positions=sample.positions + first_row),
        )

    def fields_at(self, rows: TrainingRows, positions: Ints) -> Block:
        """`positions` are among `rows`."""
        fields, at = self.records.fields, rows.table_positions(positions)
        if self.sample is not None and (places := _places(self.sample.positions, at)).min() >= 0:
            return self.sample.block.take(places)
        if not self.records.changes_rows:
            return rows.at(positions)
        order, cells = np.argsort(at), self.cells_at(np.sort(at))
        return fields.read(cells, fields.schema.encode(cells)).block(np.argsort(order))

    def held_out_surprisals(self, rows: TrainingRows) -> Floats:
        """For each row of the sample that sets the limit."""
        if (rules := self.records.rules) is None:
            return np.zeros(rows.sample.n_rows)
        surprisals, places = np.zeros(rows.sample.n_rows), np.full(rows.sample.n_rows, -1)
        if self.sample is not None and self.surprisals is not None:
            places = _places(self.sample.positions, rows.table_positions(rows.sample_positions))
            surprisals = self.surprisals[places]
        if len(new := np.flatnonzero(places < 0)):
            broken = rules.broken(self.fields_at(rows, rows.sample_positions[new]))
            surprisals[new] = rules.of_sums((rules.surprisals * ~rules.show_faults) @ broken)
        return surprisals


def _places(rising: Ints, wanted: Ints) -> Ints:
    """-1 for what is not there."""
    places = np.searchsorted(rising[:-1], wanted)
    return np.where(rising[places] == wanted, places, -1)


def with_context_roles(schema: Schema, plan: Plan, some: Cells, kept: str | None = None) -> Schema:
    """The groups, and categories with more levels than a method can take, become context. The
    column `kept` tells a log's streams apart."""
    if plan.by is not None:
        groups = schema.columns[at := schema.positions[plan.by]]
        schema = schema.changing({at: replace(groups, names_groups=True)})
        # Groups may differ in their relations too, which only a method that sees them can learn.
        counts = np.bincount(
            as_codes(some.column(at), groups.code_of) + 1, minlength=len(groups.code_of) + 1
        )
        if plan.searches and counts[1:].min(initial=some.n_rows) >= max(
            _COMMON_GROUP * some.n_rows, _FEWEST_IN_A_GROUP
        ):
            kept = plan.by

    def note(column: Column) -> str:
        if column.name == plan.by:
            return "each of its levels has its own normal"
        is_large = len(column.levels or ()) > MAX_SLOTS and not plan.takes_any_levels
        return "it has many levels, so it serves as context" if is_large else ""

    changed = schema.changing(
        {
            at: replace(column, role="context", note=note(column))
            for at, column in enumerate(schema.columns)
            if column.watched and column.name != kept and note(column)
        }
    )
    return changed if changed.varying.any() else schema


@np.errstate(all="ignore")
def encode_records(
    source: Source, schema: Schema, plan: Plan
) -> tuple[TrainingSet, Learning | None]:
    if plan.settled is not None:
        return source.encode(schema, plan.seed, plan.settled), Learning(
            plan.settled, source.cells_at
        )
    if not _needs_cells(schema, plan):
        training = source.encode(schema, plan.seed)
        rows = training.rows
        if not plan.searches or rows.n_rows < 2:
            return training, None
        sample = Sample(
            Fields(schema), rows.sample, rows.table_positions(rows.sample_positions), plan.is_scan
        )
        return training, _with_rules(Records(sample.fields), source, sample, plan, rows.n_rows)
    most = min(max(_MOST_CELLS // len(schema.columns), _FEWEST_ROWS), _MOST_ROWS)
    cells = source.cells_at(positions := draw(plan.seed, source.n_rows, most))
    fields = _fit_fields(schema, cells, plan.searches)
    sample = Sample(
        fields, fields.read(cells, schema.encode(cells)).block(), positions, plan.is_scan
    )
    by = schema.positions.get(plan.by or "")
    learnt = fit_context(
        sample, by if by in fields.categories else None, plan.searches, plan.is_log, plan.seed
    )
    learning = _with_rules(
        Records(fields, learnt and learnt.context), source, sample, plan, source.n_rows
    )
    own = learnt and HeldOutScores(positions, learnt.held_out)
    return source.encode(schema, plan.seed, learning and learning.records, own), learning


def _needs_cells(schema: Schema, plan: Plan) -> bool:
    """Else the fields are the watched numbers."""
    searched = ("category", "identifier", "time") if plan.searches else ()
    return any(
        c.role in ("context", "given") or c.name == plan.by or c.kind in searched
        for c in schema.columns
    )


def _with_rules(
    records: Records, source: Source, sample: Sample, plan: Plan, n_rows: int
) -> Learning | None:
    learnt = fit_rules(sample, plan.searches, records.context is not None, sample.n_rows == n_rows)
    if learnt is None:
        is_used = records.context is not None or records.fields.schema.context.watched
        return Learning(records, source.cells_at, sample) if is_used else None
    return Learning(replace(records, rules=learnt.rules), source.cells_at, sample, learnt.held_out)


def _fit_fields(schema: Schema, cells: Cells, searches: bool) -> Fields:
    dates, checks = [], []
    for at, column in enumerate(schema.columns):
        if column.type == "time" and (
            column.role == "given" or (searches and column.role == "set aside")
        ):
            dates.append(Dates.fit(at, cells.column(at)))
        elif (
            searches
            and column.role != "given"
            and column.kind in ("category", "constant", "identifier")
        ):
            checks += _text_checks(at, column, cells.column(at))
    return Fields(schema, tuple(filter(None, dates)), tuple(checks))


def _text_checks(at: int, column: Column, cells: np.ndarray | pl.Series) -> list[TextCheck]:
    if column.kind == "identifier":
        if not isinstance(cells, pl.Series) or cells.dtype != pl.String:
            return []
        texts = [*dict.fromkeys(map(str.strip, cells[-_IDS_TO_TELL:].drop_nulls().to_list()))]
        pattern = Pattern.fit(texts, np.ones(len(texts), int), True)
        return [] if pattern is None else [TextCheck(at, pattern, np.empty(0, np.int32))]
    if not (levels := column.levels):
        return []
    counts = np.bincount(as_codes(cells, column.code_of) + 1, minlength=len(levels) + 1)[
        1 : len(levels) + 1
    ]
    checks = []
    if any(map(str.isalpha, "".join(levels[:100]))):
        checks.append(TextCheck(at, *Speller.fit(levels, counts)))
    if (pattern := Pattern.fit(levels, counts, False)) is not None:
        # A code that many rows have is no slip, whatever it looks like.
        is_odd = pattern.misfits(levels) & (
            counts <= max(2, np.median(np.repeat(counts, counts)) / 5)
        )
        checks.append(TextCheck(at, pattern, np.where(is_odd, 0, NONE)))
    return checks
