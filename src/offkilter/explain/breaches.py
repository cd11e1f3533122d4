"""Reasons from a table's rules and groups."""

from collections.abc import Iterator

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.explain.shown import Shown
from offkilter.records.level_effects import on_scale
from offkilter.records.rule import Breach
from offkilter.wording import listed, quoted

_FITS, _OUT = 2.5, 4.0  # standard deviations
# Among more levels, some other one would fit any row by chance.
_MOST_LEVELS = 12
_LIKELIER = 0.2  # of the way to certainty


def breaches(shown: Shown) -> Iterator[tuple[int, Breach]]:
    if (rules := shown.fitted.rules) is not None:
        broken = rules.broken(shown.fields).T
        for row in np.flatnonzero(broken.any(axis=1)).tolist():
            for breach in rules.breaches(shown.record(row), broken[row], _doubts(shown, row)):
                yield row, breach


def _doubts(shown: Shown, row: int) -> dict[int, float]:
    """A level is borne out by numbers that fit it, and put in doubt by those that do not. A
    number is in doubt as far as it is out."""
    doubts: dict[int, float] = {}
    for field, columns in shown.keyed.items():
        worst = np.fmax.reduce(abs(shown.block.numbers[row, columns]))
        doubts[shown.layout.codes[field]] = int(worst > _OUT) - int(worst < _FITS)
    sizes = abs(shown.standardised[row])
    for j in np.flatnonzero(sizes > _FITS).tolist():
        doubts[shown.layout.numbers[j]] = 2 - 2 * _FITS / float(sizes[j])
    return doubts


def other_levels(shown: Shown) -> Iterator[tuple[int, Breach, list[int]]]:
    """Rows whose numbers are wrong for their level and right for another, with those numbers.
    One wrong label is likelier than several wrong numbers, or than one that the rest of its row
    bears out."""
    fields, context = shown.layout, shown.context
    for field, columns in shown.keyed.items():
        column = fields.code_column(field)
        levels = column.levels or ()
        if context is None or context.regression is not None or column.role == "given":
            continue
        if not 1 < len(levels) <= _MOST_LEVELS:
            continue
        own, codes = (
            np.nan_to_num(abs(shown.block.numbers[:, columns])),
            shown.fields.codes[:, field],
        )
        rows = np.flatnonzero((own.max(axis=1) > _OUT) & (codes >= 0) & (codes < len(levels)))
        best, furthest = _likeliest_levels(shown, rows, columns)
        is_likely = (own[rows] > _FITS).sum(axis=1) > 1
        if column.watched:
            is_likely |= _is_borne_out(shown, rows, columns, field, best)
        is_likely &= (furthest < _OUT) & (best != codes[rows])
        for row, level in zip(rows[is_likely].tolist(), best[is_likely].tolist(), strict=True):
            order = np.argsort(-own[row])[: np.count_nonzero(own[row] > _FITS)]
            cells = [
                f"{fields.number_column(columns[k]).name} at {shown.record(row).number(columns[k])}"
                for k in order
            ]
            text = (
                f"{column.name} is {quoted(levels[codes[row]])}, but {listed(cells)} "
                f"{'are' if len(cells) > 1 else 'is'} like {quoted(levels[level])}"
            )
            blamed = (
                fields.codes[field],
                *(fields.numbers[columns[k]] for k in order[: len(order) == 1]),
            )
            yield row, Breach(blamed, text, "label", levels[level]), columns


def _is_borne_out(shown: Shown, rows: Ints, columns: list[int], field: int, levels: Ints) -> Mask:
    """Whether the row's other cells make that level much likelier than it is in general."""
    gaussian, one_hot = shown.fitted.gaussian, shown.fitted.one_hot
    hidden = np.isin(np.arange(shown.block.n_columns), [*columns, one_hot.n_numbers + field])
    rest = shown.block.take(rows).without(np.tile(hidden, (len(rows), 1)))
    slots = one_hot.starts[field] + levels
    chances = gaussian.filled(one_hot.expand(rest))[0][np.arange(len(rows)), slots]
    return chances - gaussian.mean[slots] > _LIKELIER * (1 - gaussian.mean[slots])


def _likeliest_levels(shown: Shown, rows: Ints, columns: list[int]) -> tuple[Ints, Floats]:
    """With how far the row's furthest number lies from that level."""
    assert shown.context is not None
    costs, furthest = np.zeros((2, len(rows), 1))
    for j in columns:
        effects = shown.context.effects[shown.context.places[j]]
        assert effects is not None
        values = on_scale(shown.fields.numbers[rows, j, None], effects.knee)
        z = abs(values - effects.centres[:-2]) / effects.spreads[:-2]
        costs = costs + np.nan_to_num(z**2 / 2 + np.log(effects.spreads[:-2]))
        furthest = np.fmax(furthest, z)
    best = np.argmin(costs, axis=1)
    return best, furthest[np.arange(len(rows)), best]
