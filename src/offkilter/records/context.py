"""Turning numbers into standard deviations from what their level and context lead one to expect."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.preprocessing.decimals import half_ranges, most_decimals
from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.records.features import Features, without_wild_values
from offkilter.records.fields import DAY, WEEK, YEAR, Fields
from offkilter.records.level_effects import (
    LevelEffects,
    Trial,
    explained_shares,
    fit_effects,
    off_scale,
    on_scale,
)
from offkilter.records.regression import Regression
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
_MOST_OTHERS, _FEW_LEVELS = 20, 12  # of columns that help to predict a number, and of their levels
_WORTH_A_LOOK, _FLAT = 2.0, 0.1  # standard deviations, and a variance
_CAUTION_IN_A_LOG = 3.0  # a small error that lasts is an alarm there


class Context(Stored, tag="context"):
    columns: Annotated[Ints, "n < P"]  # the numbers that it judges
    effects: tuple[LevelEffects | None, ...]
    means: Annotated[Floats, "n"]  # with `scales`, what is expected without effects
    scales: Annotated[Floats, "n"]
    usual_spreads: Annotated[Floats, "n"]  # in the columns' units
    decimals: Annotated[Ints, "n"]  # of the training rows
    regression: Regression | None = None
    caution: float = 1.0  # multiplies the doubt that comes of unknown or new context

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
        for (j, k), effects in zip(self.places.items(), self.effects, strict=True):
            if effects is not None:
                y = on_scale(block.numbers[:, j], effects.knee)
                centres[:, k], spreads[:, k] = effects.expect(block, y, self.caution)
        if self.regression is None:
            return centres, spreads
        shifts, factors = self.regression.expect(block, self.caution)
        return centres + spreads * shifts, spreads * factors

    def scores(self, block: Block, expected: tuple[Floats, Floats] | None = None) -> Floats:
        """A cell with fewer decimals than the training rows gets the benefit of the doubt."""
        centres, spreads = expected or self.expect(block)
        z = (self._on_scales(block.numbers[:, self.columns]) - centres) / spreads
        if len(at := np.flatnonzero((abs(z) > _WORTH_A_LOOK).any(axis=1))):
            numbers = np.ascontiguousarray(block.numbers[at])
            halves = half_ranges(numbers, self.columns, self.decimals - 1, np.full(z.shape[1], 0.5))
            nearer = self._on_scales(numbers[:, self.columns] - np.sign(z[at]) * halves)
            nearer = (np.sign(z[at]) * (nearer - centres[at]) / spreads[at]).clip(0)
            is_coarse = abs(z[at]) - nearer > _WORTH_A_LOOK / 2
            z[at] = np.where(is_coarse, np.sign(z[at]) * nearer, z[at])
        return z

    def _on_scales(self, values: Floats) -> Floats:
        return np.column_stack([*map(on_scale, values.T, self.knees, strict=True)])

    def weightiest(self, fields: Fields) -> list[list[int]]:
        """For each number, the table's columns that it is predicted from, apart from its level."""
        found = []
        for k, effects in enumerate(self.effects):
            weights: Counter[int] = Counter()
            if effects is not None and effects.line is not None:
                slopes = effects.line.slopes / np.median(effects.spreads)
                weights.update(effects.line.features.weights_by_column(slopes, fields))
            if (regression := self.regression) is not None:
                weights.update(
                    regression.features.weights_by_column(regression.weights[:, k], fields)
                )
            least = 0.1 * max(weights.values(), default=0)
            found.append([at for at, weight in weights.most_common() if weight >= least])
        return found


class Learnt(NamedTuple):
    context: Context
    held_out: Floats  # the scores of the sample's rows


def fit_context(
    sample: Sample, by: int | None, searches: bool, is_log: bool, seed: int
) -> Learnt | None:
    """`by` is a column of the table. Context that was not named is used where it pays: that with
    many levels always, and the rest if the method `searches` and it is strong."""
    fields, schema = sample.fields, sample.fields.schema
    varying = np.flatnonzero(schema.varying[: schema.n_numbers])
    varying = varying[np.isfinite(sample.block.numbers[:, varying]).sum(axis=0) >= 2]
    if not len(varying):
        return None
    given = [k for k in range(len(fields.categories)) if fields.code_column(k).role == "given"]
    key = (
        max(given, key=lambda k: fields.n_levels[k], default=None)
        if by is None
        else fields.codes.index(by)
    )
    folds = sample.folds if key is None else sample.folds_for(key, recurs=True)
    features = _features(sample, key)
    if key is None:
        trials = _found_effects(sample, varying, searches)
    else:
        trials = {j: fit_effects(sample, j, key, folds, features, False) for j in varying.tolist()}
        features = features and _features(sample, None, categories=[key] * (key not in given))
    columns = varying if features is not None else np.array(sorted(trials), int)
    if not len(columns):
        return None
    x = sample.block.numbers[:, columns]
    tame = without_wild_values(x)
    means, scales = np.nanmean(tame, axis=0), np.nanstd(tame, axis=0)
    scales[~(scales > 0)] = 1.0
    centres, spreads = (np.tile(each, (sample.n_rows, 1)) for each in (means, scales))
    for k, j in enumerate(columns.tolist()):
        if j in trials:
            centres[:, k], spreads[:, k] = trials[j].held_out
    effects = tuple(trials[j].effects if j in trials else None for j in columns.tolist())
    decimals = most_decimals(np.ascontiguousarray(x[:: max(1, len(x) // 64)]))
    context = Context(
        columns,
        effects,
        means,
        scales,
        scales,
        decimals,
        None,
        _CAUTION_IN_A_LOG if is_log else 1.0,
    )
    if features is not None:
        y = context.scores(sample.block, (centres, spreads))
        regression, (shifts, factors) = Regression.fit(features, sample.block, y, folds, seed)
        context, centres, spreads = (
            replace(context, regression=regression),
            centres + spreads * shifts,
            spreads * factors,
        )
    usual = [
        np.median(off_scale(*each)[1])
        for each in zip(centres.T, spreads.T, context.knees, strict=True)
    ]
    scores = _with_least_noise(context.scores(sample.block, (centres, spreads)), seed)
    return Learnt(replace(context, usual_spreads=np.array(usual)), scores)


def _with_least_noise(scores: Floats, seed: int) -> Floats:
    """Fixed prices have a spread only by decree. A method would magnify what little is left."""
    variances = np.nanvar(scores.clip(-3, 3), axis=0)
    if not (is_flat := variances < _FLAT).any():
        return scores
    return scores + np.random.default_rng(seed).normal(size=scores.shape) * is_flat * np.sqrt(
        1 - variances.clip(max=1)
    )


def _found_effects(sample: Sample, columns: Ints, searches: bool) -> dict[int, Trial]:
    """For each number, the one category that tells most about it, if any tells enough."""
    fields = sample.fields
    candidates = [
        field
        for field in range(fields.first_check)
        if fields.n_levels[field] > 1
        and (
            fields.code_column(field).role == "context"
            or (searches and fields.code_column(field).role != "given")
        )
    ]
    if not candidates or sample.n_rows < _FEWEST_ROWS:
        return {}
    measured = columns[count_values(sample.block.numbers[:, columns]) > 2]
    x, dealt = _evened(sample.block.numbers[:, measured]), [*map(sample.folds_for, candidates)]
    shares = np.array(
        [
            explained_shares(x, sample.codes(field), fields.n_levels[field], folds)
            for field, folds in zip(candidates, dealt, strict=True)
        ]
    )
    is_large = np.array([fields.code_column(field).role == "context" for field in candidates])
    # Context blurs a tight relation among the numbers, and must then be strong to be worth it.
    is_tight = _share_left_by_others(sample.block.numbers[:, measured]) < 1 - _STRONG_SHARE
    shares[shares < np.where(is_large[:, None] & ~is_tight, _WORTH_HAVING, _STRONG_SHARE)] = 0
    free = np.setdiff1d(columns, measured[shares.any(axis=0)]).tolist()
    trials = {}
    for j, own in zip(measured.tolist(), shares.T, strict=True):
        # Of a code and its description, which tell the same, the first is the steadier.
        tried = {
            int((each >= 0.95 * each.max()).argmax())
            for each in (own, own * is_large)
            if each.any()
        }
        found = []
        for k in sorted(tried):
            others = _features(
                sample,
                candidates[k],
                free if is_large[k] else [],
                _small_categories(fields) * bool(is_large[k]),
            )
            trial = fit_effects(sample, j, candidates[k], dealt[k], others, True)
            # Levels that a method sees for itself are left to it, unless they make a plain normal.
            if (
                trial.gain >= _WORTH_HAVING
                if is_large[k]
                else trial.gain >= _STRONG and _is_normal(sample, j, trial)
            ):
                found.append(trial)
        if found:
            trials[j] = max(found, key=lambda trial: trial.gain)
    return trials


def _small_categories(fields: Fields) -> list[int]:
    return [k for k, count in enumerate(fields.schema.n_levels) if 1 < count <= _FEW_LEVELS]


def _is_normal(sample: Sample, column: int, trial: Trial) -> bool:
    centres, spreads = trial.held_out
    z = abs(on_scale(sample.number(column), trial.effects.knee) - centres) / spreads
    return bool((z > _FAR).mean() <= _MOST_FAR and (z < _NEAR).mean() <= _MOST_NEAR)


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


def _features(
    sample: Sample, key: int | None, numbers: Sequence[int] = (), categories: Sequence[int] = ()
) -> Features | None:
    """The given columns but for the category `key`, with some others if those are few."""
    fields = sample.fields
    if len(numbers) + len(categories) > _MOST_OTHERS:
        numbers = categories = ()
    given = [j for j in range(len(fields.numbers)) if fields.number_column(j).role == "given"]
    cycles = [(j, period) for j in given if (period := fields.number_column(j).period)]
    for j in (j for j in given if j >= fields.first_date):
        span = np.nanmax(sample.number(j)) - np.nanmin(sample.number(j))
        cycles += [(j, float(each)) for each in (DAY, WEEK, YEAR) if span >= _SEVERAL_CYCLES * each]
    plain = [j for j in given if j < fields.first_date and not fields.number_column(j).period]
    named = [k for k in range(len(fields.categories)) if fields.code_column(k).role == "given"]
    small = [k for k in (*named, *categories) if k != key and 1 < fields.n_levels[k] <= MAX_SLOTS]
    return Features.fit(sample.block, fields, [*plain, *numbers], cycles, small)
