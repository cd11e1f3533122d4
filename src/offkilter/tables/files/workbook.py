"""One sheet of an Excel workbook as rows of text."""

import datetime as dt
import io
import re
import warnings
import zipfile
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from offkilter.errors import OffkilterError, OffkilterWarning
from offkilter.tables.files import limits, numbers
from offkilter.tables.files.header import HEAD_ROWS, find_header
from offkilter.tables.files.layout import Cells, Layout
from offkilter.tables.files.options import ReadOptions, option

ZIP_MAGIC, XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>/]*>')


def read_workbook(data: bytes, options: ReadOptions) -> Cells:
    try:
        if data.startswith(ZIP_MAGIC):
            _check_size(data)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), options.sheet)
        rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    except (CalamineError, zipfile.BadZipFile, RuntimeError) as error:
        raise OffkilterError(
            f"it cannot be opened as a workbook ({error}). It may be damaged or have a password; "
            "open it in a spreadsheet and save it again as xlsx."
        ) from error
    header = find_header(rows[: HEAD_ROWS + (options.header_row or 0)], options.header_row)
    # A cell merged down a column, such as a lot number, belongs to each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        if header.rows_before_data <= top < len(rows) and column < len(header.names):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]
    body = rows[header.rows_before_data :]
    columns = {str(at): [row[at] for row in body] for at in range(len(header.names))}

    def frame_of(columns: dict[str, list[str]]) -> pl.DataFrame:
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).select(
            pl.all().replace("", None)
        )

    frame = frame_of(
        {
            name: [cell + "0" if isinstance(cell, _Stored) else cell for cell in cells]
            for name, cells in columns.items()
        }
    )
    layout = Layout(
        "xlsx" if data.startswith(ZIP_MAGIC) else "xls",
        sheet=sheet.name,
        header_row=header.row,
        skipped_rows=header.skipped,
    )
    return Cells(
        frame, header.names, layout, header.rows_before_data + 1, lambda: frame_of(columns)
    )


class _Stored(str):
    """A true number such as 1.234. A further zero keeps its point from passing for thousands."""


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return _Stored(text) if text[-4:-3] == "." and re.match(numbers.TWO_WAYS, text) else text
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


def _check_size(data: bytes) -> None:
    """Calamine lays a sheet out in full, so one far cell could take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise OffkilterError(
                "it is an archive but no xlsx workbook. Unpack it, or save it as xlsx."
            )
        limits.check_unpacked(sum(part.file_size for part in parts), len(data))
        for part in parts:
            letters, height, rest = b"", 0, b""
            with archive.open(part) as file:  # reading to the end also proves the stated size
                while block := file.read(1 << 22):
                    if found := _FILLED_CELL.findall(rest + block):
                        columns, rows = map(set, zip(*found, strict=True))
                        letters = max(letters, *columns, key=lambda name: (len(name), name))
                        height = max(height, *map(int, rows))
                    rest = block[-200:]
            width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
            if width * height > limits.MAX_SHEET_CELLS:
                raise OffkilterError(
                    f"a sheet reaches to column {letters.decode()} and row {height:,}, past the "
                    f"limit of {limits.MAX_SHEET_CELLS:,} cells. Delete stray cells far from the "
                    "table, or save it as CSV."
                )


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None) -> CalamineSheet:
    names = book.sheet_names
    if wanted is not None:
        by_key = {str(number): name for number, name in enumerate(names, 1)}
        if isinstance(wanted, str):
            by_key |= {name.strip().casefold(): name for name in names}
        if (name := by_key.get(str(wanted).strip().casefold())) is None:
            raise OffkilterError(
                f"it has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, names))}; "
                f"pass one, as in {option('sheet', names[0])}."
            )
        return book.get_sheet_by_name(name)
    visible = [
        meta.name for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    if not sheets:
        raise OffkilterError("it is empty. Check that it was saved or exported in full.")
    # A cover or a page of notes is far smaller than the table that it comes with.
    largest = max(sheet.height * sheet.width for sheet in sheets)
    chosen = next(sheet for sheet in sheets if 4 * sheet.height * sheet.width >= largest)
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        warnings.warn(
            f"Read the sheet {chosen.name!r} and not {', '.join(map(repr, others))}. "
            f"For another, pass {option('sheet', others[0])}.",
            OffkilterWarning,
            stacklevel=2,
        )
    return chosen
