"""One record in, and plain data out, as a web service wants them."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.explain.cells import cell_lines
from offkilter.explain.findings import Findings
from offkilter.model.fitted import FittedModel
from offkilter.tables.frames import Cells
from offkilter.tables.schema import match_names
from offkilter.wording import listed


def record_cells(record: Any, fitted: FittedModel) -> Cells:
    """A key may be left out if its column was sometimes blank in training."""
    if not isinstance(record, Mapping):
        raise OffkilterError(
            f"A record is a dict of column names and values, not a {type(record).__name__}. "
            "Use check for a table."
        )
    columns, values = fitted.schema.columns, list(record.values())
    found = match_names(list(fitted.schema.positions), [str(key) for key in record])
    optional = fitted.facts.sometimes_blank if fitted.facts else ()
    if missing := [
        repr(column.name)
        for column, at in zip(columns, found, strict=True)
        if at is None
        and (column.watched or column.is_context)
        and not column.is_retired
        and column.name not in optional
    ]:
        raise OffkilterError(
            f"The record lacks {listed(missing, 9)}, which no training row did. Add what is "
            "missing, or give None (null) for a value that is blank."
        )
    own = [None if at is None else values[at] for at in found]
    names = list(fitted.schema.positions)
    if all(type(value) is float for value in own):
        return Cells(names, np.array([own]), 1)
    return Cells(names, [_cell(name, value) for name, value in zip(names, own, strict=True)], 1)


def _cell(name: str, value: Any) -> np.ndarray | pl.Series:
    if isinstance(value, Mapping) or np.ndim(value):
        raise OffkilterError(
            f"{name!r} holds several values in the record. Give it one, or use check for a table."
        )
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, float):
        return np.array([np.nan if value is None else value])
    if type(value) is int:
        return np.array([value]) if abs(value) < 2**63 else pl.Series([str(value)])
    return pl.Series([value.encode(errors="replace").decode() if isinstance(value, str) else value])


def record_result(findings: Findings, fitted: FittedModel, cells: Cells) -> dict[str, Any]:
    score = float(findings.scores[0])
    return {
        "score": score if isfinite(score) else None,
        "p_value": float(findings.p_values[0]),
        "flagged": bool(findings.flagged[0]),
        "reason": findings.reason(0),
        "cells": [
            {
                name: value
                for name, value in line._asdict().items()
                if name not in ("row", "p_value")
            }
            for line in cell_lines(findings, fitted.schema, cells)
        ],
    }
