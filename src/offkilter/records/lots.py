"""Categories that are really lots: each level has its time, and never comes back."""

import re
from collections.abc import Iterable

import numpy as np

from offkilter.records.fields import Dates
from offkilter.tables import names
from offkilter.tables.column import Column
from offkilter.tables.frames import Cells
from offkilter.tables.schema import Schema, Selection, select
from offkilter.tables.values import as_codes

_FEWEST_LOTS = 5
_NAME = re.compile(r"(heat|melt|cast|charge|coil|reel|wafer|job|run)[\W_]*(no|id|code)?\W*$", re.I)


def without_lots(schema: Schema, some: Cells, named: Iterable[Selection]) -> Schema:
    """Without times, a file in the order of its lots looks like one sorted by shop, and the name
    must decide. What the user `named` stays a category."""
    kept = {at for each in named for at in select(each, list(schema.positions), "categorical")}
    categories = [
        at
        for at, column in enumerate(schema.columns)
        if column.watched and len(column.levels or ()) >= _FEWEST_LOTS and at not in kept
    ]
    changed = {}
    for at in categories:
        column = schema.columns[at]
        codes = as_codes(some.column(at), column.code_of)
        # In the file's order first, which is quick, and in most files that of time.
        if _are_in_runs(codes) and (
            _NAME.match(names.spaced(column.name)) or _follow_in_time(schema, some, codes)
        ):
            why = "its levels follow each other and never return, so later ones will be new"
            changed[at] = Column.set_aside(column.name, "identifier", why)
    without = schema.changing(changed)
    return without if not changed or without.varying.any() else schema


def _are_in_runs(codes: np.ndarray) -> bool:
    codes = codes[codes >= 0]
    n_changes = np.count_nonzero(np.diff(codes))
    return bool(n_changes < len(codes) / 3 and n_changes < 1.2 * len(np.unique(codes)))


def _follow_in_time(schema: Schema, some: Cells, codes: np.ndarray) -> bool:
    for at, column in enumerate(schema.columns):
        if column.type == "time" and (dates := Dates.fit(at, some.column(at))) and dates.is_dated:
            seconds = dates.seconds(some.column(at))
            is_fine = len(np.unique(seconds)) >= len(np.unique(codes))
            return is_fine and _are_in_runs(codes[np.argsort(seconds, kind="stable")])
    return False
