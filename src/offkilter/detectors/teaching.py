"""The stages by which a fitted model learns from confirmed faults and false alarms."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.allowing import find_allowances
from offkilter.model.fitted import FittedModel, require_baseline
from offkilter.model.log_stages import Trace
from offkilter.tables.column import Column
from offkilter.tables.frames import Cells, as_text
from offkilter.tables.rows import Block, Rows, stack
from offkilter.tables.schema import Schema
from offkilter.tables.values import as_codes, as_numbers, count_levels
from offkilter.teaching.known_faults import KnownFaults
from offkilter.teaching.lessons import AcceptedSignals, Examples, Lessons

MOST_EXAMPLES = 2000  # of each kind; the latest are kept
_WORTH_ACCEPTING = 3.0  # the surprisal of a log's signal

type Prepare = Callable[[FittedModel, Cells], tuple[Rows, Trace | None]]


class Marked(NamedTuple):
    """Some rows of a table, which in a log gives them their past."""

    cells: Cells
    rows: Ints


def taught(
    fitted: FittedModel, bad: Marked | None, fine: Marked | None, prepare: Prepare, seed: int
) -> FittedModel:
    baseline = require_baseline(fitted, "teaching needs")
    none = Examples(*baseline.block.take(slice(0)))
    earlier = fitted.lessons or Lessons(none, none)
    if fine is not None:
        fitted = fitted.with_schema(_accepting(fitted.schema, fine.cells.take(fine.rows)))
    new_bad, new_fine = (
        None if each is None else prepare(fitted, each.cells)[0].only(each.rows)
        for each in (bad, fine)
    )
    if new_fine is not None and fitted.records is not None and fitted.rules is not None:
        rules = fitted.rules.forgiving(
            new_fine.field_block() or new_fine.block(), fitted.records.fields
        )
        fitted = replace(fitted, records=replace(fitted.records, rules=rules))
    bad_block, fine_block = (
        none.block if each is None else each.block() for each in (new_bad, new_fine)
    )
    lessons = Lessons(
        _merged(earlier.bad, bad_block, fine_block),
        _merged(earlier.fine, fine_block, bad_block),
        signals=earlier.signals,
    )
    fitted = replace(_without_faulty_modes(fitted, lessons.bad.block), lessons=lessons)
    allowances = find_allowances(fitted, lessons.fine.block, baseline.block)
    fitted = replace(fitted, lessons=(lessons := replace(lessons, allowances=allowances)))
    if fine is not None and fitted.log is not None:
        trace = prepare(fitted, fine.cells)[1]
        assert trace is not None
        at = trace.places[fine.rows]
        at = at[trace.signal.surprisals[at] > _WORTH_ACCEPTING]
        lessons = replace(
            lessons, signals=AcceptedSignals.of(trace.signal, trace.rows, at, earlier.signals)
        )
    return with_known_faults(replace(fitted, lessons=lessons), seed)


def with_known_faults(fitted: FittedModel, seed: int) -> FittedModel:
    lessons, baseline = fitted.lessons, fitted.baseline_in_use
    if lessons is None or baseline is None or not len(lessons.bad.numbers):
        return fitted
    plain = replace(fitted, records=None)

    def features(block: Block) -> Floats:
        if not block.n_rows:
            return np.empty((0, len(fitted.gaussian.mean) + 1))
        block = block.without(fitted.retired[None])
        return fitted.features(block, plain.surprisals(plain.without_faults(block, None)))

    known = np.full(len(baseline.numbers), np.nan)
    if baseline.scores is not None:
        known = np.where(
            np.isnan(baseline.scores),
            np.nan,
            fitted.distribution.surprisal(np.nan_to_num(baseline.scores)),
        )
    normal = fitted.features(baseline.block, known)
    normal[np.isnan(known)] = features(baseline.block.take(np.isnan(known)))
    faults = KnownFaults.fit(
        normal, features(lessons.bad.block), features(lessons.fine.block), seed
    )
    return replace(fitted, lessons=replace(lessons, faults=faults))


def _accepting(schema: Schema, cells: Cells) -> Schema:
    """New levels, and words among numbers, that fine rows have."""

    def accepting(column: Column, at: int) -> Column:
        own = cells.column(at)
        if column.levels:
            new = count_levels(
                own[np.flatnonzero(as_codes(own, column.code_of) == len(column.levels))]
            )
            return replace(column, accepted=tuple(dict.fromkeys([*column.accepted, *new])))
        strays = own[np.flatnonzero(np.isinf(as_numbers(own, column.blank_words)))]
        return replace(column, blank_words=(*column.blank_words, *count_levels(as_text(strays))))

    found = {
        position: accepting(column, at)
        for position, column in enumerate(schema.columns)
        if (column.watched or column.is_context)
        and (at := schema.find(cells, position)) is not None
    }
    return schema.changing(found)


def _merged(earlier: Examples, new: Block, contrary: Block) -> Examples:
    """A row counts once, and a later verdict on it overrules an earlier one."""

    def keys(block: Block) -> list[bytes]:
        return [row.tobytes() for row in np.nan_to_num(np.hstack(block), nan=np.inf) + 0.0]

    every, overruled = stack([earlier.block, new]), set(keys(contrary))
    places = {key: at for at, key in enumerate(keys(every)) if key not in overruled}
    return Examples(*every.take(np.array(sorted(places.values())[-MOST_EXAMPLES:], int)))


def _without_faulty_modes(fitted: FittedModel, bad: Block) -> FittedModel:
    """What the fit took for a rare mode is none, if a confirmed fault lies in it."""
    if (modes := fitted.modes) is None:
        return fitted
    kept = ~(modes.shifts[:, None] == modes.offsets(bad.numbers)).all(axis=2).any(axis=1)
    kept[0] = True
    if kept.sum() == 1:
        return replace(fitted, modes=None, group_note="")
    return replace(fitted, modes=replace(modes, shifts=modes.shifts[kept]))
