"""Leaving the training support: an unseen level, a moved constant, a broken exact relation.

Each is as surprising as it was rare among held-out rows.
"""

from typing import Annotated, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration import events
from offkilter.calibration.folds import N_FOLDS
from offkilter.model.relations import Relations
from offkilter.model.training import TrainingRows
from offkilter.native.columns import ranges
from offkilter.stats.rounding import has_moved
from offkilter.stored import Stored
from offkilter.tables.rows import Block

# With fewer rows, that something never happened says nothing.
_ROWS_TO_TELL = 10


class Events(NamedTuple):
    """The surprisal of each event, and 0 where it did not happen."""

    cells: Floats  # rows x watched columns: unseen levels and moved constants
    relation: Floats
    unmeasured: Floats  # every number is blank, though levels are given

    def total(self) -> Floats:
        return self.cells.sum(axis=1) + self.relation + self.unmeasured


class Support(Stored, tag="support"):
    n_levels: tuple[int, ...]
    level_surprisals: Annotated[Floats, "C"]
    constants: Annotated[Ints, "k < P"]  # among the number columns
    constant_values: Annotated[Floats, "k"]
    move_surprisal: float
    usual_move: float  # the largest among held-out rows, or 0
    relations: Relations | None
    relation_surprisal: float
    # The number columns that vary, if there are several beside levels
    measurements: Annotated[Ints, "j < P"]
    unmeasured_surprisal: float

    @classmethod
    def fit(cls, rows: TrainingRows, scores_levels: bool) -> tuple[Support | None, Floats]:
        """The support, or None if it cannot be left, and each sample row's held-out surprisal.

        A method that `scores_levels` weighs routine new levels and combinations itself.
        """
        (numbers, codes), n = rows.held_out, rows.sample.n_rows
        varying = rows.gaussian.moves[: rows.one_hot.n_numbers]
        values = rows.gaussian.mean
        if not varying.all():  # the rows may be fewer than the table's, or more than the sample's
            values, highest = rows.ranges
            varying = values != highest
        unseen = codes == np.array(rows.n_levels, int)
        level_surprisals, held_levels = _rarity(unseen, rows.folds, unseen.sum(axis=0))
        if scores_levels:
            level_surprisals *= level_surprisals == events.never(n) if n >= _ROWS_TO_TELL else 0
            held_levels *= 0
        moves = _held_out_moves(numbers, rows.folds)
        move_surprisal, held_moves = _rarity(moves > 0, rows.folds, np.zeros(1))
        if scores_levels:
            move_surprisal *= move_surprisal == events.never(n)
        held = held_levels + held_moves * (not scores_levels)

        relations = Relations.find(rows.gaussian, rows.one_hot, not scores_levels)
        relation_surprisal = 0.0
        if relations is not None:
            # A row with a new level or a moved constant may break a relation too, for all we
            # can tell, so it counts towards the rate; it already has a surprisal of its own.
            broke = relations.breakers(rows.expanded)
            relation_surprisal = events.surprisal(int(broke.sum()), n) * (
                not (scores_levels and broke.any())
            )
            held = np.maximum(held, broke * relation_surprisal)

        measurements = np.flatnonzero(varying & (varying.sum() > 1) & (len(rows.n_levels) > 0))
        unmeasured = _all_blank(numbers, measurements)
        unmeasured_surprisal = events.surprisal(int(unmeasured.sum()), n)
        held += unmeasured * unmeasured_surprisal

        constants = np.flatnonzero(~varying)
        if not (rows.n_levels or len(constants) or relations):
            return None, held
        support = cls(
            rows.n_levels,
            level_surprisals,
            constants,
            values[constants],
            float(move_surprisal[0]),
            float(moves.max(initial=0)),
            relations,
            relation_surprisal,
            measurements,
            unmeasured_surprisal,
        )
        return support, held

    def events(self, block: Block) -> Events:
        cells = np.zeros((block.n_rows, block.n_columns))
        cells[:, self.constants] = self._moved(block)
        cells[:, block.numbers.shape[1] :] = (block.codes == self.n_levels) * self.level_surprisals
        return Events(cells, self._broken(block), self._unmeasured(block))

    def surprisal(self, block: Block) -> Floats:
        """`events(block).total()`, without the work for what cannot happen."""
        total = self._broken(block)
        if len(self.constants):
            total += self._moved(block).sum(axis=1)
        if self.n_levels:
            total += self._unmeasured(block)
        for codes, n_levels, surprisal in zip(
            block.codes.T, self.n_levels, self.level_surprisals, strict=True
        ):
            total[codes == n_levels] += surprisal
        return total

    def _unmeasured(self, block: Block) -> Floats:
        return _all_blank(block.numbers, self.measurements) * self.unmeasured_surprisal

    def _moved(self, block: Block) -> Floats:
        now, always = block.numbers[:, self.constants], self.constant_values
        if not (moved := has_moved(now, always)).any():
            return np.zeros(now.shape)
        move = abs(now - always)
        unit = self.usual_move or np.where(always == 0, 1, abs(always))
        return np.where(moved, self.move_surprisal + 2 * np.log(np.maximum(move / unit, 1)), 0)

    def _broken(self, block: Block) -> Floats:
        if self.relations is None:
            return np.zeros(block.n_rows)
        size = np.linalg.norm(self.relations.residuals(block), axis=1)
        # One rare cell can reach sqrt(n) standard deviations, so only a larger break adds more.
        far = 2 * np.log(np.maximum(size / (3 * np.sqrt(self.relations.gaussian.n)), 1))
        return np.where(size > 0, self.relation_surprisal + far, 0)


def _rarity(happened: np.ndarray, folds: Ints, noisiness: np.ndarray) -> tuple[Floats, Floats]:
    """The surprisal of an event in columns of the given `noisiness`, and of each held-out row.

    A column's noisiness is its number of events. An event is compared with those in columns no
    noisier, so that new lot numbers do not excuse a new production line.
    """
    n = len(happened)
    if not happened.any():
        return np.full(len(noisiness), events.never(n)), np.zeros(n)
    by_fold = np.array([happened[folds == fold].sum(axis=0) for fold in range(N_FOLDS)])
    as_seen = np.where(happened, (by_fold.sum(axis=0) - by_fold)[folds], np.inf)
    quietest = np.sort(as_seen.min(axis=1))

    def surprisal(noise: np.ndarray) -> Floats:
        count = np.searchsorted(quietest, noise, side="right")
        return np.where(count, np.log((n + 1) / np.maximum(count, 1)), events.never(n))

    held = np.bincount(np.nonzero(happened)[0], surprisal(as_seen[happened]), n)
    return surprisal(noisiness), held.astype(float)


def _held_out_moves(x: Floats, folds: Ints) -> Floats:
    """Rows x the columns that are constant outside one fold: how far that fold's rows moved."""
    masks = [inside for fold in range(N_FOLDS) if (inside := folds == fold).any()]
    some = np.sort(x[[inside.argmax() for inside in masks]], axis=0)
    x = x.compress((some[1:] > some[:-1]).sum(axis=0) <= 1, axis=1)
    if not x.size:
        return np.zeros(x.shape)
    bounds = np.array([ranges(x.compress(inside, axis=0))[:2] for inside in masks])
    others = [np.delete(bounds, fold, axis=0) for fold in range(len(masks))]
    low = np.array([each[:, 0].min(axis=0, initial=np.inf) for each in others])
    constant = low == [each[:, 1].max(axis=0, initial=-np.inf) for each in others]
    kept = constant.any(axis=0)
    x, low, constant = x[:, kept], low[:, kept], constant[:, kept]
    moves = np.zeros(x.shape)
    for fold, inside in enumerate(masks):
        moves[inside] = np.where(constant[fold], np.nan_to_num(abs(x[inside] - low[fold])), 0)
    return moves


def _all_blank(numbers: Floats, columns: Ints) -> np.ndarray:
    if not len(columns):
        return np.zeros(len(numbers), bool)
    blank = np.isnan(numbers[:, columns[0]])
    blank[blank] = np.isnan(numbers[blank][:, columns]).all(axis=1)
    return blank
