"""The suspect cells of flagged rows, a line each."""

import datetime as dt
from typing import Any

import numpy as np
import polars as pl

from offkilter.explain.findings import Findings
from offkilter.tables.frames import Cells
from offkilter.tables.schema import Schema
from offkilter.wording import as_written


def cell_table(
    findings: Findings, schema: Schema, cells: Cells
) -> dict[str, np.ndarray | pl.Series]:
    """A reason's cell is the one that it begins with. A row with no values has none."""
    chief = {
        (row, reason.columns[0]): reason
        for row, reasons in findings.reasons.items()
        for reason in reasons
        if reason.columns
    }
    rows, written = np.array([row for row, _ in chief], np.int64), schema.written(cells)
    return {
        "row": rows,
        "column": _texts([name for _, name in chief]),
        "value": _texts([_text(written(row, schema.positions[name])) for row, name in chief]),
        "expected": _texts([reason.expected or None for reason in chief.values()]),
        "p_value": findings.p_values[rows],
        "reason": _texts([reason.text for reason in chief.values()]),
    }


def _texts(texts: list[Any]) -> pl.Series:
    return pl.Series(texts, dtype=pl.String)


def _text(cell: Any) -> str | None:
    if isinstance(cell, float | np.floating):
        return None if np.isnan(cell) else as_written(float(cell))
    if isinstance(cell, dt.timedelta):
        return as_written(cell.total_seconds())
    return None if cell is None else str(cell)
