"""How much each cell is to blame for its row's score, and what it should have been."""

from collections.abc import Callable

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints, Mask
from offkilter.model.fitted import FittedModel, finite
from offkilter.native import threads
from offkilter.tables.rows import Block, Rows

# In wider tables only each row's most suspect cells are blanked and scored again.
_MOST_SUSPECTS = 12


def blame_table(fitted: FittedModel, rows: Rows, n_jobs: int | None) -> dict[str, Floats]:
    """Blame by column name. Columns that were set aside have none."""
    parts = over_chunks(fitted, rows, lambda part: blame(fitted, *rows.screened(part)), n_jobs)
    values = np.concatenate([np.empty((0, rows.n_columns)), *parts]).T
    watched = {column.name: values[at] for at, column in enumerate(fitted.schema.watched)}
    return {c.name: watched.get(c.name, np.zeros(len(rows))) for c in fitted.schema.columns}


def expected_table(
    fitted: FittedModel, rows: Rows, n_jobs: int | None
) -> dict[str, Floats | pl.Series]:
    """What each watched cell should be given the rest of its row, by column name."""

    def expect(part: slice) -> Block:
        given = rows.block(part)
        block = fitted.in_main_mode(given)
        x = fitted.one_hot.expand(block)
        _, given_rest, spread = fitted.gaussian.departures(x)
        numbers = (fitted.gaussian.filled(x)[0] - given_rest * spread)[:, : block.numbers.shape[1]]
        if fitted.modes is not None:
            numbers += fitted.modes.offsets(given.numbers)
        return Block(numbers, expected_levels(fitted, block))

    parts = [rows.block(slice(0)), *over_chunks(fitted, rows, expect, n_jobs)]
    numbers, codes = (np.concatenate(arrays).T for arrays in zip(*parts, strict=True))
    values = {
        column.name: pl.Series(column.levels).gather(cells) if column.levels else cells
        for column, cells in zip(fitted.schema.watched, [*numbers, *codes], strict=True)
    }
    return {column.name: values[column.name] for column in fitted.schema.columns if column.watched}


def over_chunks[Result](
    fitted: FittedModel, rows: Rows, work: Callable[[slice], Result], n_jobs: int | None
) -> list[Result]:
    parts = fitted.chunks(len(rows), max(32, fitted.scorer.chunk_rows // 8))
    with threads.using(n_jobs):
        return threads.spread(np.errstate(all="ignore")(work), parts, "Finding reasons")


def blame(fitted: FittedModel, block: Block, unreadable: Mask | None) -> Floats:
    """Rows x watched columns: the model's blame, topped by whatever left the training support."""
    block = fitted.adjusted(block)
    values = model_blame(fitted, block)
    top = values.max(axis=1, keepdims=True)
    top[top == 0] = 1.0
    if fitted.support is not None:
        events = fitted.support.events(block)
        surprisals = events.cells
        if fitted.support.relations is not None and events.relation.any():
            relations = fitted.support.relations
            pull = fitted.one_hot.by_column(abs(relations.residuals(block) @ relations.normals))
            share = np.nan_to_num(pull / pull.max(axis=1, keepdims=True))
            surprisals = surprisals + events.relation[:, None] * share
        if surprisals.any():
            # An event outranks the model's suspects if it is more surprising than the score.
            own = np.clip(fitted.raw_distribution.surprisal(fitted.raw_scores(block)), 1, None)
            values = np.maximum(values, top * surprisals / own[:, None])
    if unreadable is not None and unreadable.any():
        numbers = values[:, : unreadable.shape[1]]
        np.copyto(numbers, 2 * np.maximum(top, values.max(axis=1, keepdims=True)), where=unreadable)
    return finite(values)


def model_blame(fitted: FittedModel, block: Block) -> Floats:
    own = fitted.scorer.blame_rows(block)
    values = np.full((block.n_rows, block.n_columns), np.nan) if own is None else own.copy()
    if len(left := np.flatnonzero(np.isnan(values).all(axis=1))):
        values[left] = _fall_when_blanked(fitted, block.take(left))
    return np.where(block.blanks(), 0, finite(np.maximum(values, 0)))


def suspicion(fitted: FittedModel, block: Block) -> Floats:
    """Rows x watched columns: the larger of a cell's two Gaussian departures, squared."""
    alone, given_rest, _ = fitted.gaussian.departures(fitted.one_hot.expand(block))
    return finite(fitted.one_hot.by_column(np.maximum(alone**2, given_rest**2), np.maximum))


def _fall_when_blanked(fitted: FittedModel, block: Block) -> Floats:
    n, width = block.n_rows, block.n_columns
    suspect = suspicion(fitted, block)
    suspects = np.argsort(-suspect, axis=1)[:, :_MOST_SUSPECTS]
    copies = block.take(np.repeat(np.arange(n), suspects.shape[1]))
    blanked = copies.without(np.arange(width) == suspects.reshape(-1, 1))
    scores = fitted.raw_scores(block)[:, None]
    falls = np.zeros((n, width))
    np.put_along_axis(falls, suspects, scores - fitted.raw_scores(blanked).reshape(n, -1), axis=1)
    # Where no one cell lowers the score, as when correlated columns move together, suspicion
    # still puts them in order.
    share = suspect / np.maximum(suspect.max(axis=1, keepdims=True), 1)
    return np.maximum(falls, 0) + 1e-6 * abs(scores) * share


def expected_levels(fitted: FittedModel, block: Block) -> Ints:
    """Rows x categories: the likeliest level given the rest of the row."""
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
