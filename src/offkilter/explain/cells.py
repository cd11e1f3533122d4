"""The suspect cells of flagged rows, a line each."""

import datetime as dt
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offkilter.explain.findings import Findings
from offkilter.tables.frames import Cells
from offkilter.tables.schema import Schema
from offkilter.wording import as_written


class Line(NamedTuple):
    row: int
    column: str
    value: str | None
    expected: str | None
    p_value: float
    reason: str


def cell_lines(findings: Findings, schema: Schema, cells: Cells) -> Iterator[Line]:
    """A reason's cell is the one that it begins with. A row with no values has none."""
    written = schema.written(cells)
    for row, reasons in findings.reasons.items():
        chief = {reason.columns[0]: reason for reason in reversed(reasons) if reason.columns}
        for name, reason in reversed(chief.items()):
            value, p = _text(written(row, schema.positions[name])), float(findings.p_values[row])
            yield Line(row, name, value, reason.expected or None, p, reason.text)


def cell_table(findings: Findings, schema: Schema, cells: Cells) -> dict[str, Any]:
    columns = [*zip(*cell_lines(findings, schema, cells), strict=True)] or [()] * len(Line._fields)
    kinds = {"row": np.int64, "p_value": np.float64}
    return {
        name: np.array(values, kinds[name]) if name in kinds else pl.Series(values, dtype=pl.String)
        for name, values in zip(Line._fields, columns, strict=True)
    }


def _text(cell: Any) -> str | None:
    if isinstance(cell, float | np.floating):
        return None if np.isnan(cell) else as_written(float(cell))
    if isinstance(cell, dt.timedelta):
        return as_written(cell.total_seconds())
    return None if cell is None else str(cell)
