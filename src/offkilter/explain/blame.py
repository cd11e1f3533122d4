"""How much each cell is to blame for its row's score, and what it should have been."""

from collections.abc import Callable

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints, Mask
from offkilter.kernels import threads
from offkilter.scoring.judge import Judge, finite
from offkilter.tables.rows import Block, Rows

# In wider tables only each row's most suspect cells are blanked and scored again.
_MOST_SUSPECTS = 12


def blame_table(judge: Judge, rows: Rows, n_jobs: int | None) -> dict[str, Floats]:
    """Blame by column name. Columns that were set aside have none."""
    parts = over_chunks(judge, rows, lambda part: blame(judge, *rows.screened(part)), n_jobs)
    values = np.concatenate([np.empty((0, rows.n_columns)), *parts]).T
    watched = {column.name: values[at] for at, column in enumerate(judge.schema.watched)}
    return {c.name: watched.get(c.name, np.zeros(len(rows))) for c in judge.schema.columns}


def expected_table(judge: Judge, rows: Rows, n_jobs: int | None) -> dict[str, Floats | pl.Series]:
    """What each watched cell should be given the rest of its row, by column name."""

    def expect(part: slice) -> Block:
        block = rows.block(part)
        x = judge.one_hot.expand(block)
        _, given_rest, spread = judge.gaussian.departures(x)
        numbers = (judge.gaussian.filled(x)[0] - given_rest * spread)[:, : block.numbers.shape[1]]
        return Block(numbers, expected_levels(judge, block))

    parts = [rows.block(slice(0)), *over_chunks(judge, rows, expect, n_jobs)]
    numbers, codes = (np.concatenate(arrays).T for arrays in zip(*parts, strict=True))
    values = {
        column.name: pl.Series(column.levels).gather(cells) if column.levels else cells
        for column, cells in zip(judge.schema.watched, [*numbers, *codes], strict=True)
    }
    return {column.name: values[column.name] for column in judge.schema.columns if column.watched}


def over_chunks[Result](
    judge: Judge, rows: Rows, work: Callable[[slice], Result], n_jobs: int | None
) -> list[Result]:
    parts = judge.chunks(len(rows), max(32, judge.scorer.chunk_rows // 8))
    with threads.using(n_jobs):
        return threads.spread(np.errstate(all="ignore")(work), parts, "Finding reasons")


def blame(judge: Judge, block: Block, unreadable: Mask | None) -> Floats:
    """Rows x watched columns: the model's blame, topped by whatever left the training support."""
    values = model_blame(judge, block)
    top = values.max(axis=1, keepdims=True)
    top[top == 0] = 1.0
    if judge.support is not None:
        events = judge.support.events(block)
        surprises = events.cells
        if judge.support.relations is not None and events.relation.any():
            relations = judge.support.relations
            pull = judge.one_hot.by_column(abs(relations.residuals(block) @ relations.normals))
            share = np.nan_to_num(pull / pull.max(axis=1, keepdims=True))
            surprises = surprises + events.relation[:, None] * share
        if surprises.any():
            # An event outranks the model's suspects if it is more surprising than the score.
            own = np.clip(judge.plain_law.surprise(judge.plain_scores(block)), 1, None)
            values = np.maximum(values, top * surprises / own[:, None])
    if unreadable is not None and unreadable.any():
        numbers = values[:, : unreadable.shape[1]]
        np.copyto(numbers, 2 * np.maximum(top, values.max(axis=1, keepdims=True)), where=unreadable)
    return finite(values)


def model_blame(judge: Judge, block: Block) -> Floats:
    own = judge.scorer.blame(block)
    values = np.full((block.n_rows, block.n_columns), np.nan) if own is None else own.copy()
    if len(left := np.flatnonzero(np.isnan(values).all(axis=1))):
        values[left] = _fall_when_blanked(judge, block.take(left))
    return np.where(block.blanks(), 0, finite(np.maximum(values, 0)))


def suspicion(judge: Judge, block: Block) -> Floats:
    """Rows x watched columns: the larger of a cell's two Gaussian departures, squared."""
    alone, given_rest, _ = judge.gaussian.departures(judge.one_hot.expand(block))
    return finite(judge.one_hot.by_column(np.maximum(alone**2, given_rest**2), np.maximum))


def _fall_when_blanked(judge: Judge, block: Block) -> Floats:
    n, width = block.n_rows, block.n_columns
    suspect = suspicion(judge, block)
    suspects = np.argsort(-suspect, axis=1)[:, :_MOST_SUSPECTS]
    copies = block.take(np.repeat(np.arange(n), suspects.shape[1]))
    blanked = copies.without(np.arange(width) == suspects.reshape(-1, 1))
    scores = judge.plain_scores(block)[:, None]
    falls = np.zeros((n, width))
    np.put_along_axis(falls, suspects, scores - judge.plain_scores(blanked).reshape(n, -1), axis=1)
    # Where no one cell lowers the score, as when correlated columns move together, suspicion
    # still puts them in order.
    share = suspect / np.maximum(suspect.max(axis=1, keepdims=True), 1)
    return np.maximum(falls, 0) + 1e-6 * abs(scores) * share


def expected_levels(judge: Judge, block: Block) -> Ints:
    """Rows x categories: the likeliest level given the rest of the row."""
    own = judge.scorer.expected_levels(block)
    if own is not None:
        return own
    codes, starts = np.empty_like(block.codes), judge.one_hot.starts
    x = judge.one_hot.expand(block)
    for category in range(codes.shape[1]):
        slots = slice(starts[category], starts[category + 1])
        hidden = x.copy()
        hidden[:, slots] = np.nan
        codes[:, category] = judge.gaussian.filled(hidden)[0][:, slots].argmax(axis=1)
    return codes
