"""How much each cell is to blame for its row's score."""

from collections.abc import Callable

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.explain.breaches import breaches, other_levels
from offkilter.explain.resemblance import fault_blame
from offkilter.explain.shown import Shown
from offkilter.model.fitted import FittedModel, finite
from offkilter.native import threads
from offkilter.tables.rows import Block, Rows

# In wider tables only each row's most suspect cells are blanked and scored again.
_MOST_SUSPECTS = 12


def blame_table(fitted: FittedModel, rows: Rows, n_jobs: int | None) -> dict[str, Floats]:
    """Blame by column name. Only a broken rule blames a column that is not watched."""
    schema = fitted.schema

    def of_part(part: slice) -> Floats:
        shown = Shown.of(fitted, rows, part)
        values = np.zeros((shown.block.n_rows, len(schema.columns)))
        values[:, schema.order] = blame(fitted, shown.block, shown.unreadable)
        if fitted.faults is not None:
            own, _, like = fault_blame(shown)
            is_ordinary = own < -np.log(fitted.alpha)
            values[np.ix_(is_ordinary, schema.order)] = like[is_ordinary]
        tops = 2 * values.max(axis=1, initial=1e-9)
        for row, breach in (*breaches(shown), *(each[:2] for each in other_levels(shown))):
            values[row, list(breach.columns)] = tops[row] * 0.75
            values[row, breach.columns[0]] = tops[row]
        return finite(values)

    values = np.concatenate(
        [np.empty((0, len(schema.columns))), *over_chunks(fitted, rows, of_part, n_jobs)]
    )
    return dict(zip(schema.positions, values.T, strict=True))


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
