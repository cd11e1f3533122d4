"""An xlsx sheet written row by row, with flagged rows and blamed cells coloured."""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import polars as pl
lazy import xlsxwriter
lazy from xlsxwriter.exceptions import FileCreateError

from offkilter.errors import OffkilterError
from offkilter.tables.formats.numbers import MAX_EXACT_DIGITS

Highlight = Mapping[int, Collection[str]]

MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767
FLAGGED_COLOUR, BLAMED_COLOUR = "#FFF2CC", "#F4A6A0"
_WHOLE = re.compile(rf"0|-?[1-9]\d{{,{MAX_EXACT_DIGITS - 1}}}", re.ASCII)
_DECIMAL = re.compile(
    r"(?=.*[.eE])-?(0|[1-9]\d{,14})(?P<fraction>\.\d{1,25})?(?P<power>[eE][+-][12]?\d\d?)?",
    re.ASCII,
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{3}(000)?)?)?", re.ASCII)
_CLOCK = re.compile(r"(0\d|0|[1-9]\d{,5}):([0-5]\d):([0-5]\d(?:\.\d{3}(?:000)?)?)", re.ASCII)
_TIME_FORMATS = {dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.date: "yyyy-mm-dd", dt.time: "hh:mm:ss"}


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise _too_large(f"{MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")


class SheetWriter:
    def __init__(self, file: IO[bytes], scratch: Path) -> None:
        self._file, self._draft = file, scratch / "book.xlsx"
        self._book = xlsxwriter.Workbook(
            self._draft, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        self._sheet = self._book.add_worksheet()
        self._style = cache(self._new_style)
        self._rows = self._columns = 0

    def write(self, frame: pl.DataFrame, highlight: Highlight) -> None:
        check_size(self._rows + frame.height, frame.width)
        if not self._columns:
            self._write_header(frame)
        names, are_text = frame.columns, [_is_text(cells) for cells in frame]
        for at, row in enumerate(frame.iter_rows()):
            self._rows += 1
            blamed = highlight.get(at)
            for column, value in enumerate(row):
                colour = None
                if blamed is not None:
                    colour = BLAMED_COLOUR if names[column] in blamed else FLAGGED_COLOUR
                cell = (value, None) if are_text[column] else _as_cell(value)
                self._write_cell(column, *cell, colour)

    def finish(self) -> None:
        if self._columns:
            self._sheet.autofilter(0, 0, self._rows, self._columns - 1)
        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        with self._draft.open("rb") as draft:
            while block := draft.read(1 << 20):
                self._file.write(block)

    def close(self) -> None:
        """After an error XlsxWriter leaves its file of rows open, which Windows cannot delete."""
        with suppress(OSError):
            self._sheet.row_data_fh.close()

    def _write_header(self, frame: pl.DataFrame) -> None:
        self._columns = frame.width
        bold = self._book.add_format({"bold": True, "bottom": 1})
        self._sheet.freeze_panes(1, 0)
        for column, cells in enumerate(frame.head(200)):
            width = max(_width(str(text)) for text in [cells.name, *cells])
            self._sheet.set_column(column, column, min(width + 3, 60))
            self._write_text(column, cells.name, bold)

    def _write_cell(self, column: int, value: Any, shown: str | None, colour: str | None) -> None:
        place, style = (self._rows, column), self._style(shown, colour)
        if value is None:
            self._sheet.write_blank(*place, None, style)
        elif isinstance(value, str):
            self._write_text(column, value, style)
        else:
            self._sheet.write(*place, value, style)

    def _write_text(self, column: int, text: str, style: Any) -> None:
        if len(text) > MAX_CELL_LENGTH:
            raise _too_large(f"{MAX_CELL_LENGTH:,} characters in a cell")
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup and copy it into the sheet unescaped.
            self._sheet.write_rich_string(
                self._rows, column, text[0], text[1], text[2:], *filter(None, [style])
            )
        else:
            self._sheet.write_string(self._rows, column, text, style)

    def _new_style(self, shown: str | None, colour: str | None) -> Any:
        style = {
            key: value for key, value in (("num_format", shown), ("bg_color", colour)) if value
        }
        return self._book.add_format(style) if style else None


def _is_text(cells: pl.Series) -> bool:
    """Levels stay text, whatever they look like."""
    return cells.dtype in (pl.Categorical, pl.Enum)


def _as_cell(value: Any) -> tuple[Any, str | None]:
    """The value to store, and its number format."""
    if isinstance(value, str):
        return _from_text(value)
    if isinstance(value, dt.timedelta):
        return value / dt.timedelta(1), "[h]:mm:ss" + ".000" * bool(value.microseconds)
    if isinstance(value, dt.date) and (value.year < 1900 or getattr(value, "tzinfo", None)):
        return str(value), None
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value), None
    if isinstance(value, int) and abs(value) >= 10**MAX_EXACT_DIGITS:
        return str(value), None
    return value, _TIME_FORMATS.get(type(value))


def _from_text(text: str) -> tuple[Any, str | None]:
    """Text becomes a number or a date only if it then looks the same."""
    if _WHOLE.fullmatch(text):
        return int(text), "0"
    if number := _DECIMAL.fullmatch(text):
        shown = "0" + re.sub(r"\d", "0", number["fraction"] or "") + "E+00" * bool(number["power"])
        return float(text), shown
    if moment := _MOMENT.fullmatch(text):
        with suppress(ValueError):
            value, form = _as_cell((dt.datetime if moment[1] else dt.date).fromisoformat(text))
            return value, form and form + ".000" * bool(moment[2])
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = map(float, clock.groups())
        is_time_of_day = len(clock[1]) == 2 and hours < 24
        days = hours / 24 + minutes / 1440 + seconds / 86_400
        return days, ("hh:mm:ss" if is_time_of_day else "[h]:mm:ss") + ".000" * ("." in text)
    return {"TRUE": True, "FALSE": False}.get(text, text), None


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text[:60])


def _too_large(limit: str) -> OffkilterError:
    return OffkilterError(f"An xlsx sheet holds at most {limit}. Write .csv or .parquet instead.")
