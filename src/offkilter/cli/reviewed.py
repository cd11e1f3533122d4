"""A result file that has been through a spreadsheet, as the rows that were checked."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints, Mask
from offkilter.batch.files import Files
from offkilter.cli import inputs, terminal
from offkilter.cli.options import Reading
from offkilter.errors import OffkilterError
from offkilter.evaluation.labels import plain
from offkilter.tables.formats.added_columns import ORIGIN, VERDICT, added, latest
from offkilter.tables.formats.sources import natural_key
from offkilter.tables.frames import as_text
from offkilter.tables.reading import Table
from offkilter.tables.schema import select
from offkilter.tables.values import as_numbers
from offkilter.tables.writing import unguarded


class Reviewed(NamedTuple):
    """All in the order of the file."""

    name: str
    rows: pl.DataFrame  # without our columns and the marks
    marks: pl.Series
    scores: Floats | None  # as the reviewer saw them, if those columns are still there
    flagged: Mask | None
    order: Ints  # in which the rows were checked, as far as the file tells


def read_reviewed(model: Any, source: str, label: str, reading: Reading) -> Reviewed:
    with inputs.files(source, reading).rereadable() as given:
        files, table = _opened(model, given)
        names = table.frame.columns
        with terminal.about(table.name):
            label = names[select(label, names, "--label")[0]]
            _require_own_column(model, label, names)
        ours = [name for name in added(names) if not _is_used(model, name)]
        rows = _cells_alone(files, table, [label, *ours])
    seen = {ours: table.frame[name] for ours, name in latest(VERDICT, names).items()}
    if seen and table.layout.separator is not None:
        rows = pl.DataFrame([_as_checked(model, cells) for cells in rows])
    scores = as_numbers(seen["score"]) if seen else None
    flagged = _truths(seen["flagged"]) if seen else None
    marks = table.as_written[label]
    return Reviewed(table.name, rows, marks, scores, flagged, _first_order(table.frame))


def _opened(model: Any, given: Files) -> tuple[Files, Table]:
    """A result has its own sheet and header row. Any other table is laid out as the model's was."""
    alike = inputs.as_in_training(model, given)
    files = replace(alike, options=replace(given.options, missing=alike.options.missing))
    if files.options != alike.options and not _is_result(files):
        files = inputs.files_for(model, given)
    return files, files.whole


def _is_result(files: Files) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(added(replace(files).first_rows.frame.columns))
    except OffkilterError:
        return False


def _is_used(model: Any, name: str) -> bool:
    return any(c.name == name and c.role != "set aside" for c in model.fitted_.schema.columns)


def _require_own_column(model: Any, label: str, names: list[str]) -> None:
    if label in added(names) or _is_used(model, label):
        whose = "the model judges" if _is_used(model, label) else "the check wrote"
        raise OffkilterError(
            f"--label names {label!r}, a column that {whose}. Add a column of your own, mark the "
            "rows that you have reviewed there, and name that."
        )


def _cells_alone(files: Files, table: Table, others: list[str]) -> pl.DataFrame:
    """Read again, since the points in our scores would outvote the user's decimal commas."""
    if (files.like or {}).get("decimal") != "," or table.layout.decimal == ",":
        return table.frame.drop(others)
    like = {**(files.like or {}), "separator": table.layout.separator}
    with warnings.catch_warnings(action="ignore"):  # the first reading gave them
        return replace(
            files, options=replace(files.options, ignore=tuple(others)), like=like
        ).whole.frame


def _as_checked(model: Any, cells: pl.Series) -> pl.Series:
    """Undo what CSV does to text: our apostrophe before =A, and Excel's saving 007 as 7."""
    cells = unguarded(cells) if cells.dtype == pl.String else cells
    schema = model.fitted_.schema
    at = schema.positions.get(cells.name)
    levels = () if at is None else schema.columns[at].levels or ()
    alike: dict[str, list[str]] = {}
    for level in levels:
        alike.setdefault(plain(level), []).append(level)
    lost = {
        saved: level
        for word, (level, *rivals) in alike.items()
        if not rivals and _is_number(word) and (saved := f"{float(word):.15g}") != level
    }
    # While any such level is intact, Excel has not been at the column, and a 7 is a real slip.
    if not lost or (text := as_text(cells)).is_in(list(lost.values())).any():
        return cells
    return text.replace(lost)


def _is_number(word: str) -> bool:
    return word.lstrip("-").replace(".", "", 1).isdecimal()


def _truths(cells: pl.Series) -> Mask | None:
    words = as_text(cells).str.to_lowercase()
    is_true = words.is_in(["true", "1"]).fill_null(False)
    is_false = words.is_in(["false", "0"]).fill_null(False)
    return is_true.to_numpy() if (is_true | is_false).all() else None


def _first_order(frame: pl.DataFrame) -> Ints:
    """A sorted sheet is put back, since a log may have no clock but the order of its rows."""
    if not (origin := latest(ORIGIN, frame.columns)):
        return np.arange(frame.height)
    files, rows = (frame[name] for name in origin.values())
    files = unguarded(as_text(files)).fill_null("")
    in_order = pl.Enum(sorted(files.unique(), key=natural_key))
    return np.lexsort((as_numbers(rows), files.cast(in_order).to_physical().to_numpy()))
