"""Turning numbers into standard deviations from what their level and context lead one to expect."""

from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.records.fields import DAY, WEEK, YEAR
from offkilter.records.level_effects import (
    LevelEffects,
    Trial,
    explained_shares,
    fit_effects,
    off_scale,
    on_scale,
)
from offkilter.records.regression import Features, Regression
from offkilter.records.sample import Sample
from offkilter.stats.values import count_values
from offkilter.stored import Stored
from offkilter.tables.rows import Block

# Gains in log likelihood a row. The strong one halves the spread.
_WORTH_HAVING, _STRONG = 0.05, float(np.log(2))
_STRONG_SHARE = 0.7  # of the variance
# In standard deviations, with the share of rows that a normal may have beyond or within.
_FAR, _MOST_FAR, _NEAR, _MOST_NEAR = 5.0, 0.05, 0.05, 0.25
_FEWEST_ROWS = 20
_SEVERAL_CYCLES = 2


class Context(Stored, tag="context"):
    columns: Annotated[Ints, "n < P"]  # the numbers that it judges
    effects: tuple[LevelEffects | None, ...]
    means: Annotated[Floats, "n"]  # with `scales`, what is expected without effects
    scales: Annotated[Floats, "n"]
    usual_spreads: Annotated[Floats, "n"]  # in the columns' units
    regression: Regression | None = None

    @cached_property
    def knees(self) -> list[float]:
        return [0.0 if each is None else each.knee for each in self.effects]

    @cached_property
    def places(self) -> dict[int, int]:
        """Of each number in `columns`."""
        return {j: k for k, j in enumerate(self.columns.tolist())}

    def expect(self, block: Block) -> tuple[Floats, Floats]:
        """Centres and spreads, each column on its own scale."""
        centres, spreads = (np.tile(each, (block.n_rows, 1)) for each in (self.means, self.scales))
        for k, effects in enumerate(self.effects):
            if effects is not None:
                centres[:, k], spreads[:, k] = effects.expect(block.codes)
        if self.regression is None:
            return centres, spreads
        shifts, factors = self.regression.expect(block)
        return centres + spreads * shifts, spreads * factors

    def scores(self, block: Block, expected: tuple[Floats, Floats] | None = None) -> Floats:
        centres, spreads = expected or self.expect(block)
        values = [on_scale(block.numbers[:, j], self.knees[k]) for j, k in self.places.items()]
        return (np.column_stack(values) - centres) / spreads


class Learnt(NamedTuple):
    context: Context
    held_out: Floats  # the scores of the sample's rows


def fit_context(sample: Sample, by: int | None, searches: bool, seed: int) -> Learnt | None:
    """`by` is a column of the table. Context that was not named is used where it pays: that with
    many levels always, and the rest if the method `searches` and it is strong."""
    schema = sample.fields.schema
    varying = np.flatnonzero(schema.varying[: schema.n_numbers])
    varying = varying[np.isfinite(sample.block.numbers[:, varying]).sum(axis=0) >= 2]
    if not len(varying):
        return None
    trials = _level_trials(sample, varying, by, searches)
    features = _given_features(sample, by)
    columns = varying if features is not None else np.array(sorted(trials), int)
    if not len(columns):
        return None
    means, scales = _robust_moments(sample.block.numbers[:, columns])
    centres, spreads = (np.tile(each, (sample.n_rows, 1)) for each in (means, scales))
    for k, j in enumerate(columns.tolist()):
        if j in trials:
            centres[:, k], spreads[:, k] = trials[j].held_out
    effects = tuple(trials[j].effects if j in trials else None for j in columns.tolist())
    context, regression = Context(columns, effects, means, scales, scales), None
    if features is not None:
        folds = (
            sample.folds if by is None else sample.folds_for(sample.fields.codes.index(by), True)
        )
        y = context.scores(sample.block, (centres, spreads))
        regression, (shifts, factors) = Regression.fit(features, sample.block, y, folds, seed)
        centres, spreads = centres + spreads * shifts, spreads * factors
    usual = [
        np.median(off_scale(centres[:, k], spreads[:, k], knee)[1])
        for k, knee in enumerate(context.knees)
    ]
    context = Context(columns, effects, means, scales, np.array(usual), regression)
    return Learnt(context, context.scores(sample.block, (centres, spreads)))


def _robust_moments(x: Floats) -> tuple[Floats, Floats]:
    lower, upper = np.nanquantile(x, [0.1, 0.9], axis=0)
    x = np.where(
        abs(x - (lower + upper) / 2) <= np.where(upper > lower, 5 * (upper - lower), np.inf),
        x,
        np.nan,
    )
    spreads = np.nanstd(x, axis=0)
    return np.nanmean(x, axis=0), np.where(spreads > 0, spreads, 1.0)


def _level_trials(
    sample: Sample, columns: Ints, by: int | None, searches: bool
) -> dict[int, Trial]:
    """For each number, the one category that tells most about it, if any tells enough."""
    fields = sample.fields

    def trial(j: int, field: int, folds: Ints) -> Trial:
        return fit_effects(
            sample.number(j), sample.codes(field), field, fields.n_levels[field], folds
        )

    if by is not None:
        folds = sample.folds_for(field := fields.codes.index(by), recurs=True)
        return {j: trial(j, field, folds) for j in columns.tolist()}
    needs = {
        field: _WORTH_HAVING if fields.code_column(field).is_context else _STRONG
        for field in range(fields.first_check)
        if fields.n_levels[field] > 1 and (searches or fields.code_column(field).is_context)
    }
    if not needs or sample.n_rows < _FEWEST_ROWS:
        return {}
    columns = columns[count_values(sample.block.numbers[:, columns]) > 2]
    x, candidates = _evened(sample.block.numbers[:, columns]), list(needs)
    dealt = [
        sample.folds_for(field, fields.code_column(field).role == "given") for field in candidates
    ]
    shares = np.array(
        [
            explained_shares(x, sample.codes(field), fields.n_levels[field], own)
            for field, own in zip(candidates, dealt, strict=True)
        ]
    )
    # Context blurs a tight relation among the numbers, and must then be strong to be worth it.
    is_tight = _share_left_by_others(sample.block.numbers[:, columns]) < 1 - _STRONG_SHARE
    is_given = np.array([[fields.code_column(field).role == "given"] for field in candidates])
    is_strong = np.array([*needs.values()])[:, None] == _STRONG
    shares[shares < np.where(is_strong | (is_tight & ~is_given), _STRONG_SHARE, _WORTH_HAVING)] = 0
    # Of a code and its description, which tell the same, the first is the steadier.
    best, trials = (shares >= 0.95 * shares.max(axis=0)).argmax(axis=0), {}
    for k in np.flatnonzero(shares.any(axis=0)).tolist():
        found = trial(int(columns[k]), candidates[best[k]], dealt[best[k]])
        need, effects = needs[candidates[best[k]]], found.effects
        centres, spreads = found.held_out
        z = abs(on_scale(sample.number(columns[k]), effects.knee) - centres) / spreads
        is_normal = (z > _FAR).mean() <= _MOST_FAR and (z < _NEAR).mean() <= _MOST_NEAR
        # Levels that a method sees for itself are left to it, unless they make a plain normal.
        if found.gain >= need and (need < _STRONG or is_normal):
            trials[int(columns[k])] = found
    return trials


def _share_left_by_others(x: Floats) -> Floats:
    """Of each column's variance, by linear regression."""
    x = x[:: max(1, len(x) // 4000)]
    z = np.nan_to_num((x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0), posinf=0, neginf=0)
    ridge = (1e-6 + (z.shape[1] / len(z)) ** 2) * np.eye(z.shape[1])
    return 1 / np.linalg.inv(z.T @ z / len(z) + ridge).diagonal()


def _evened(x: Floats) -> Floats:
    """Centred, with long tails drawn in and blanks as 0."""
    some = np.sort(x[:: max(1, len(x) // 512)], axis=0)
    last, columns = np.isfinite(some).sum(axis=0) - 1, np.arange(x.shape[1])
    low, middle, high = (some[last * k // 8, columns] for k in (1, 4, 7))
    z = np.arcsinh(4 * (x - middle) / np.where(high > low, high - low, np.nanstd(x, axis=0)))
    return np.ascontiguousarray(np.nan_to_num(z - np.nanmean(z, axis=0)))


def _given_features(sample: Sample, by: int | None) -> Features | None:
    """None if the levels of one category are all that is given."""
    fields = sample.fields
    given = [j for j in range(len(fields.numbers)) if fields.number_column(j).role == "given"]
    numbers = [j for j in given if j < fields.first_date and not fields.number_column(j).period]
    cycles = [(j, period) for j in given if (period := fields.number_column(j).period)]
    for j in (j for j in given if j >= fields.first_date):
        seconds = sample.number(j)
        span = np.nanmax(seconds) - np.nanmin(seconds)
        cycles += [
            (j, float(period)) for period in (DAY, WEEK, YEAR) if span >= _SEVERAL_CYCLES * period
        ]
    named = [
        k
        for k, at in enumerate(fields.categories)
        if at == by or fields.code_column(k).role == "given"
    ]
    categories = [k for k in named if 1 < fields.n_levels[k] <= MAX_SLOTS]
    if not (numbers or cycles or (categories and len(named) > 1)):
        return None
    return Features(
        np.array(numbers, int),
        np.array([j for j, _ in cycles], int),
        np.array([period for _, period in cycles], float),
        tuple(categories),
        tuple(fields.n_levels[k] for k in categories),
    )
