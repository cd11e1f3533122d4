"""One sheet of an Excel workbook as rows of text."""

import datetime as dt
import io
import math
import re
import zipfile
import zlib
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl
lazy from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from offkilter.errors import OffkilterError, warn
from offkilter.tables.formats import limits, numbers
from offkilter.tables.formats.header import HEAD_ROWS, MOST_HEAD_ROWS, find_header, may_be_preamble
from offkilter.tables.formats.layout import Facts, Layout
from offkilter.tables.formats.options import ReadOptions, option
from offkilter.tables.formats.raw_rows import STORED_TYPES, RawRows
from offkilter.tables.formats.xlsx_survey import SheetSurvey, survey_sheets

ZIP_MAGIC, XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_TYPES = frozendict({str: "text", bool: "boolean", dt.timedelta: "duration", dt.time: "duration"})
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    KeyError,
    RuntimeError,
    UnicodeError,
)


class _Stored(str):
    """A cell as it is shown, with the spelling of its number that cannot be misread."""

    plain: str

    @classmethod
    def of(cls, shown: str, plain: str) -> _Stored:
        cell = cls(shown)
        cell.plain = plain
        return cell


def read_workbook(data: bytes, options: ReadOptions, like: Facts) -> RawRows:
    is_xlsx = data.startswith(ZIP_MAGIC)
    try:
        surveys = survey_sheets(data) if is_xlsx else {}
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = (
            _main_sheet(book, surveys)
            if options.sheet is None
            else _named_sheet(book, options.sheet)
        )
        survey = surveys.get(name, SheetSurvey())
        _check_survey(name, survey)
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (CalamineError, *_DAMAGE) as error:
        raise OffkilterError(
            f"it cannot be opened as a workbook ({error!r}). It may be damaged or have a "
            "password; open it in a spreadsheet and save it again as xlsx."
        ) from error
    for row, column in survey.valueless.values():
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = ""
    text = [[_text(cell) for cell in row] for row in rows]
    skipped = options.header_row or 0
    is_long = may_be_preamble(["\t".join(row) for row in text[: skipped + HEAD_ROWS]])
    head = text[: skipped + (MOST_HEAD_ROWS if is_long else HEAD_ROWS)]
    header = find_header(head, options.header_row, like)
    start = header.rows_before_data
    if hidden := sorted(row for row in survey.hidden_rows if start < row <= len(text)):
        warn(
            f"In the sheet {name!r}, {len(hidden):,} row(s) are hidden or filtered out, from row "
            f"{hidden[0]}. They are read like the others; delete them if they should not be."
        )
    # A cell merged down a column, such as a lot number, belongs to each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        if start <= top < len(text) and column < len(header.names):
            for cells in text[top + 1 : bottom + 1]:
                cells[column] = text[top][column]

    written, spelled, stored = [], [], []
    for column in range(len(header.names)):
        cells = [row[column] for row in text[start:]]
        written.append(pl.Series(str(column), cells, pl.String).replace("", None))
        plain = [cell.plain if type(cell) is _Stored else cell or None for cell in cells]
        spelled.append(pl.Series(str(column), plain, pl.String))
        types = [
            _TYPES.get(type(row[column]), "other") if row[column] != "" else None
            for row in rows[start:]
        ]
        stored.append(pl.Series(str(column), types, STORED_TYPES))
    layout = Layout(
        "xlsx" if is_xlsx else "xls", sheet=name, header_row=header.row, skipped_rows=header.skipped
    )
    return RawRows(
        pl.DataFrame(spelled),
        header.names,
        layout,
        start + 1,
        header,
        pl.DataFrame(written).clone,
        pl.DataFrame(stored),
    )


def _text(cell: Any) -> str:
    if isinstance(cell, int | float) and 10**numbers.MAX_EXACT_DIGITS <= abs(cell) < math.inf:
        return np.format_float_scientific(cell, trim="-")  # in full, it would pass for an ID
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        two_ways = text[-4:-3] == "." and re.match(numbers.TWO_WAYS, text)
        return _Stored.of(text, f"{text}0") if two_ways else text  # 1.234 is not a thousand
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, dt.timedelta):
        minutes, millis = divmod(round(1000 * abs(cell.total_seconds())), 60_000)
        seconds = f"{millis / 1000:06.3f}".removesuffix(".000")
        shown = f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"
        return _Stored.of(shown, f"{cell.total_seconds():.6f}")
    return cell.value if isinstance(cell, CellError) else str(cell)


def _check_survey(name: str, survey: SheetSurvey) -> None:
    # Calamine lays a sheet out in full, so one far cell could take all memory.
    if survey.height * survey.width > limits.MAX_SHEET_CELLS:
        raise OffkilterError(
            f"the sheet {name!r} reaches to row {survey.height:,} and column {survey.width:,}, "
            f"past the limit of {limits.MAX_SHEET_CELLS:,} cells. Delete stray cells far from "
            "the table, or save it as CSV."
        )
    if survey.valueless:
        warn(
            f"In the sheet {name!r}, formulas such as {next(iter(survey.valueless))} were never "
            "calculated and are read as blanks. Open the file in a spreadsheet and save it."
        )


def _named_sheet(book: CalamineWorkbook, wanted: str | int) -> str:
    names = book.sheet_names
    by_key = {str(number): name for number, name in enumerate(names, 1)}
    if isinstance(wanted, str):
        by_key |= {name.strip().casefold(): name for name in names}
    if (name := by_key.get(str(wanted).strip().casefold())) is None:
        raise OffkilterError(
            f"it has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, names))}; "
            f"pass one, as in {option('sheet', names[0])}."
        )
    return name


def _main_sheet(book: CalamineWorkbook, surveys: dict[str, SheetSurvey]) -> str:
    """The first visible sheet, passing over covers and notes, which are far smaller than tables."""
    sizes = {}
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            survey = surveys.get(sheet.name)
            extent = (
                survey
                if survey and survey.height
                else book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            )
            sizes[sheet.name] = extent.height * extent.width
    names = [name for name, size in sizes.items() if size]
    if not names:
        raise OffkilterError("it is empty. Check that it was saved or exported in full.")
    chosen = next(name for name in names if 4 * sizes[name] >= max(sizes.values()))
    if others := [name for name in names if name != chosen]:
        warn(
            f"Read the sheet {chosen!r} and not {', '.join(map(repr, others))}. "
            f"For another, pass {option('sheet', others[0])}."
        )
    return chosen
