"""Reasons from a table's rules and groups."""

from collections.abc import Iterator

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.explain.shown import Shown
from offkilter.records.level_effects import on_scale
from offkilter.records.rule import Breach
from offkilter.wording import listed, quoted

_FITS, _OUT = 2.5, 4.0  # standard deviations
# Among more levels, some other one would fit any row by chance.
_MOST_LEVELS = 12


def breaches(shown: Shown) -> Iterator[tuple[int, Breach]]:
    if (rules := shown.fitted.rules) is not None:
        broken = rules.broken(shown.fields).T
        for row in np.flatnonzero(broken.any(axis=1)).tolist():
            for breach in rules.breaches(shown.record(row), broken[row], _doubts(shown, row)):
                yield row, breach


def _doubts(shown: Shown, row: int) -> dict[int, int]:
    """A level is borne out by numbers that fit it, and put in doubt by those that do not."""
    doubts: dict[int, int] = {}
    for field, columns in shown.keyed.items():
        worst = np.fmax.reduce(abs(shown.block.numbers[row, columns]))
        doubts[shown.layout.codes[field]] = int(worst > _OUT) - int(worst < _FITS)
    return doubts


def other_levels(shown: Shown) -> Iterator[tuple[int, Breach, list[int]]]:
    """Rows whose numbers are wrong for their level and right for another, with those numbers.
    One wrong label is likelier than several wrong numbers."""
    fields, context = shown.layout, shown.context
    for field, columns in shown.keyed.items():
        column = fields.code_column(field)
        if len(columns) < 2 or not 1 < len(column.levels or ()) <= _MOST_LEVELS:
            continue
        if context is None or context.regression is not None or column.role == "given":
            continue
        own = np.nan_to_num(abs(shown.block.numbers[:, columns]))
        rows = np.flatnonzero((own > _FITS).sum(axis=1) > 1)
        best, furthest = _likeliest_levels(shown, rows, columns)
        for row, level, far in zip(rows.tolist(), best.tolist(), furthest, strict=True):
            code = shown.fields.codes[row, field]
            if (
                far < min(_OUT, own[row].max())
                and 0 <= code < fields.n_levels[field]
                and level != code
            ):
                order = np.argsort(-own[row])[: np.count_nonzero(own[row] > _FITS)]
                names = listed([fields.number_column(columns[k]).name for k in order])
                levels = column.levels or ()
                text = (
                    f"{column.name} is {quoted(levels[code])}, but {names} are "
                    f"like those of {quoted(levels[level])}"
                )
                yield row, Breach((fields.codes[field],), text, "label", levels[level]), columns


def _likeliest_levels(shown: Shown, rows: Ints, columns: list[int]) -> tuple[Ints, Floats]:
    """With how far the row's furthest number lies from that level."""
    assert shown.context is not None
    costs, furthest = np.zeros((2, len(rows), 1))
    for j in columns:
        effects = shown.context.effects[shown.context.places[j]]
        assert effects is not None
        values = on_scale(shown.fields.numbers[rows, j, None], effects.knee)
        z = abs(values - effects.centres[:-1]) / effects.spreads[:-1]
        costs = costs + np.nan_to_num(z**2 / 2 + np.log(effects.spreads[:-1]))
        furthest = np.fmax(furthest, z)
    best = np.argmin(costs, axis=1)
    return best, furthest[np.arange(len(rows)), best]
