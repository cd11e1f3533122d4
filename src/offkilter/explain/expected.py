"""What each cell should have been, given the rest of its row."""

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.explain.blame import over_chunks
from offkilter.explain.shown import Shown
from offkilter.model.fitted import FittedModel
from offkilter.model.log_stages import Trace
from offkilter.records.dependencies import Determined
from offkilter.tables.rows import Block, Rows, stack

_MARGIN = 0.02  # the ends of a regression line may lie a little beyond the rows


def expected_table(
    fitted: FittedModel, rows: Rows, trace: Trace | None, n_jobs: int | None
) -> dict[str, Floats | pl.Series]:
    """By column name, for all that can be to blame."""

    def expect(part: slice) -> Block:
        shown = Shown.of(fitted, rows, part)
        block = fitted.in_main_mode(shown.block)
        x = fitted.one_hot.expand(block)
        _, given_rest, spread = fitted.gaussian.departures(x)
        numbers = (fitted.gaussian.filled(x)[0] - given_rest * spread)[:, : block.numbers.shape[1]]
        numbers += shown.offsets
        if trace is not None:
            numbers = _as_levels(fitted, trace, places[part], numbers)
        at, columns = np.indices(numbers.shape).reshape(2, -1)
        flat = numbers.ravel()
        numbers = shown.in_units(at, columns, flat, flat, _MARGIN)[0].reshape(numbers.shape)
        return Block(numbers, np.hstack([expected_levels(fitted, block), _context_levels(shown)]))

    schema, places = fitted.schema, np.empty(0, int) if trace is None else trace.places
    columns = [*schema.watched, *schema.context.watched[schema.context.n_numbers :]]
    none = Block(
        np.empty((0, schema.n_numbers)), np.empty((0, len(columns) - schema.n_numbers), np.int32)
    )
    numbers, codes = stack([none, *over_chunks(fitted, rows, expect, n_jobs)])
    values = {
        column.name: pl.Series([*column.levels, None]).gather(cells) if column.levels else cells
        for column, cells in zip(columns, [*numbers.T, *codes.T], strict=True)
    }
    return {
        c.name: values[c.name]
        for c in schema.columns
        if c.name in values and c.role != "given" and not c.is_retired
    }


def expected_levels(fitted: FittedModel, block: Block) -> Ints:
    """Rows x watched categories: the likeliest level given the rest of the row."""
    own = fitted.scorer.expected_levels(block)
    if own is not None:
        return own
    codes, starts = np.empty_like(block.codes), fitted.one_hot.starts
    x = fitted.one_hot.expand(block)
    for category in range(codes.shape[1]):
        slots = slice(starts[category], starts[category + 1])
        hidden = x.copy()
        hidden[:, slots] = np.nan
        codes[:, category] = fitted.gaussian.filled(hidden)[0][:, slots].argmax(axis=1)
    return codes


def _context_levels(shown: Shown) -> Ints:
    """The level that another column determines, or else the row's own."""
    given, rules = shown.fields.codes, shown.fitted.rules
    codes = given.copy()
    for rule in reversed(rules.rules if rules else ()):
        if isinstance(rule, Determined):
            first, second = rule.dependency.fields
            usual = rule.dependency.usual[given[:, first]]
            is_wrong = rule.broken(shown.fields) | (given[:, second] < 0)
            codes[is_wrong, second] = usual[is_wrong]
    return codes[:, len(shown.fitted.schema.n_levels) : len(shown.layout.categories)]


def _as_levels(fitted: FittedModel, trace: Trace, places: Ints, numbers: Floats) -> Floats:
    """In a log, an expected change becomes an expected value."""
    assert fitted.log is not None
    rows, streams = trace.rows, fitted.log.streams
    if streams is not None and rows.streams is not None:
        numbers = (
            streams.means[rows.streams[places]] + numbers * streams.scales[rows.streams[places]]
        )
    return numbers + np.nan_to_num(rows.given[places] - rows.numbers[places])
