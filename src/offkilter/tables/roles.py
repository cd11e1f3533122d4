"""The roles that the user gives to columns: given ones, groups and angles."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from offkilter.errors import OffkilterError
from offkilter.tables import angles
from offkilter.tables.column import Column
from offkilter.tables.frames import Cells
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema, Selection, select

type Angles = Selection | Mapping[Any, float]


def group_name(by: Selection, schema: Schema) -> str | None:
    names = [column.name for column in schema.columns]
    found = [names[at] for at in select(by, names, "by")]
    if len(found) > 1:
        raise OffkilterError(
            f"by takes one column, not {found!r}. Join them into one, or name them in given=."
        )
    return found[0] if found else None


def to_be_categories(
    schema: Schema, choice: ColumnChoice, given: Selection, by: Selection
) -> list[str]:
    """All that are to be categories, if that is more than were: groups, and given identifiers."""
    names = [column.name for column in schema.columns]
    groups = select(by, names, "by")
    for option in ("numeric", "ignore"):
        for at in set(groups) & set(select(getattr(choice, option), names, option)):
            raise OffkilterError(
                f"Column {names[at]!r} is in both {option} and by. Keep it in one."
            )
    more = [at for at in groups if schema.columns[at].type != "category"]
    more += [at for at in select(given, names, "given") if schema.columns[at].type == "identifier"]
    return (
        [names[at] for at in more + select(choice.categorical, names, "categorical")]
        if more
        else []
    )


def with_given(schema: Schema, given: Selection) -> Schema:
    def as_given(column: Column) -> Column:
        if column.kind in ("ignored", "empty"):
            raise OffkilterError(
                f"Column {column.name!r} cannot be given, as {column.note}. Leave it out of "
                "given= (--given)."
            )
        return replace(column, role="given", note="it says what to expect of the other columns")

    positions = select(given, [column.name for column in schema.columns], "given")
    return schema.changing({at: as_given(schema.columns[at]) for at in positions})


def with_angles(schema: Schema, circular: Angles, some: Cells) -> Schema:
    """Those that the user names, or else those that look like degrees among `some` rows."""
    numbers = [
        at for at, c in enumerate(schema.columns) if c.type == "number" and c.role != "set aside"
    ]
    if not numbers and circular is None:
        return schema
    every = schema.changing(
        {
            at: replace(schema.columns[at], role="watched")
            for at in numbers
            if not schema.columns[at].watched
        }
    )
    x = Rows(every.encode(some).numbers, np.empty((some.n_rows, 0), np.int32)).block().numbers
    if circular is None:
        periods = {numbers[j]: angles.DEGREES for j in np.flatnonzero(angles.look_like_degrees(x))}
    else:
        periods = _periods(circular, schema, numbers)
    return schema.changing(
        {
            at: angles.as_angle(schema.columns[at], x[:, numbers.index(at)], period)
            for at, period in periods.items()
            if not schema.columns[at].is_constant
        }
    )


def _periods(circular: Angles, schema: Schema, numbers: list[int]) -> dict[int, float]:
    keys: Any = circular
    if isinstance(circular, Mapping):  # a model file has made text of positions
        is_position = {key: str(key).isdigit() and key not in schema.positions for key in circular}
        keys = [int(key) if is_position[key] else key for key in circular]
    positions = select(keys, list(schema.positions), "circular")
    periods = (
        circular.values() if isinstance(circular, Mapping) else [angles.DEGREES] * len(positions)
    )
    for at, period in zip(positions, periods, strict=True):
        column = schema.columns[at]
        if at not in numbers:
            raise OffkilterError(
                f"circular names the column {column.name!r}, which was taken for {column.kind!r}. "
                "Name it in numeric= (--numeric) too, if it holds angles."
            )
        if not (isinstance(period, Real) and 0 < float(period) < np.inf):
            raise OffkilterError(
                f"The period of {column.name!r} must be a positive number, such as 360 for degrees "
                f"or 24 for hours, not {period!r}."
            )
    return {at: float(period) for at, period in zip(positions, periods, strict=True)}
