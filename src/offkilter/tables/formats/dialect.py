"""The separator and header of a text table, found from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits
from offkilter.tables.formats.aligned import Alignment, is_aligned
from offkilter.tables.formats.header import (
    HEAD_ROWS,
    MOST_HEAD_ROWS,
    Header,
    find_header,
    may_be_preamble,
)
from offkilter.tables.formats.layout import Facts, Layout
from offkilter.tables.formats.options import ReadOptions
from offkilter.tables.formats.raw_rows import RawRows
from offkilter.tables.names import DIGIT

Schema = dict[str, type[pl.DataType]]

HEAD_BYTES = 1 << 20
_SEPARATORS = "\t;|,"  # commas lose a tie, as they also occur within numbers and names
_ONE_NUMBER = re.compile(r"[+-]?[\d.]+(,\d+)?\s*")
_VALUE_START = re.compile(r"\W{0,2}\d")


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    lines_before_data: int
    sample: list[list[str]]  # the first rows of data
    alignment: Alignment | None
    is_padded: bool  # spaces follow separators in a way that only the csv module copes with

    @property
    def schema(self) -> Schema:
        return {str(column): pl.String for column in range(len(self.header.names))}

    def frame_of(self, rows: list[list[str]]) -> pl.DataFrame:
        columns = {
            name: [row[at] or None if at < len(row) else None for row in rows]
            for at, name in enumerate(self.schema)
        }
        return pl.DataFrame(columns, schema=self.schema)

    def cells(self, frame: pl.DataFrame, encoding: str | None, rows_before: int = 0) -> RawRows:
        header = self.header
        layout = Layout(
            "TSV" if self.separator == "\t" else "CSV",
            encoding or "utf-8",
            self.separator,
            header_row=header.row,
            skipped_rows=header.skipped,
        )
        return RawRows(
            frame, header.names, layout, header.rows_before_data + rows_before + 1, header
        )


def csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def split_lines(
    lines: Iterable[str], separator: str, alignment: Alignment | None
) -> Iterator[tuple[list[str], int]]:
    """Each row, with the number of lines up to its end."""
    if alignment:
        return zip(map(alignment.split, lines), count(1))
    reader = csv_reader(lines, separator)
    return ((row, reader.line_num) for row in reader)


def find_dialect(head: bytes, options: ReadOptions, like: Facts) -> Dialect:
    skipped = options.header_row or 0
    lines, height = _first_lines(head, skipped, HEAD_ROWS), HEAD_ROWS
    if may_be_preamble(lines[: skipped + HEAD_ROWS]):
        lines, height = _first_lines(head, skipped, MOST_HEAD_ROWS), MOST_HEAD_ROWS
    shown = lines[skipped - bool(skipped) :][:height]
    separator = options.separator or _find_separator(shown)
    alignment = Alignment.of(shown) if separator == " " else None
    rows, ends = [], [0]
    try:
        for row, end in islice(split_lines(lines, separator, alignment), skipped + height):
            limits.check_columns(len(row))
            rows.append(row)
            ends.append(end)
    except csv.Error:
        if not any(map(any, rows[max(0, skipped - 1) :])):  # else it is reported with the data
            raise limits.long_cell(f"row {len(rows) + 1}") from None
    header = find_header(rows, options.header_row, like)
    sample = rows[header.rows_before_data :][:HEAD_ROWS]
    if header.row:  # cells past the header's end mean that a row has slipped, and get no column
        named = (at for at, name in enumerate(header.names, 1) if name)
        width = max([len(rows[header.row - 1]), *named])
        header = replace(header, names=header.names[:width])
    is_padded = separator == " " or any(f'{separator} "' in line for line in lines)
    return Dialect(separator, header, ends[header.rows_before_data], sample, alignment, is_padded)


def _first_lines(head: bytes, skipped: int, height: int) -> list[str]:
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", head[:4096])) > 20:
        raise OffkilterError("it is not a table. Save it as CSV, xlsx, Parquet or JSON Lines.")
    lines, size = [], 0
    for line in islice(
        io.BytesIO(head), skipped + height + 10 * (skipped + HEAD_ROWS)
    ):  # a row may span lines
        limits.check_row_bytes(len(line))
        lines.append(line.decode())
        size += len(line)
        if size > HEAD_BYTES and len(lines) > skipped + 20:
            break
    return lines


def _find_separator(lines: list[str]) -> str:
    """The separator that gives all rows the same number of cells, or else the largest table."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        return ","
    if stated := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0], re.IGNORECASE):
        return stated[1]
    first, *others = lines
    if "," not in first and "," in "".join(others) and all(map(_ONE_NUMBER.fullmatch, others)):
        return ";"  # one column, with decimal commas

    weights = {}
    for separator in filter("".join(lines).__contains__, _SEPARATORS):
        with suppress(csv.Error):
            rows = list(csv_reader(lines, separator))
            if len(set(map(len, rows))) == 1 < len(rows[0]) and not _are_aligned(lines[-3:]):
                return separator
            weights[separator] = _weight(rows, separator)
    if aligned := [line for line in lines if is_aligned(line)]:
        rows = [line.split() for line in lines if is_aligned(line) or not DIGIT.search(line)]
        weights[" "] = _weight(rows, " ") * (2 * len(aligned) > len(others) or len(aligned) > 4)
    return max(weights, key=weights.__getitem__) if any(weights.values()) else ","


def _are_aligned(lines: list[str]) -> bool:
    return all("  " in line.strip() and is_aligned(line) for line in lines)


def _weight(rows: list[list[str]], separator: str) -> int:
    """The cells in rows of one width. They count for more below words that could name them."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or (widths.total() == 1 and len(rows[0]) == 1):
        return 0
    width = max(widths, key=lambda width: (widths[width] - 0.9) * width)
    last = max(place for place, row in enumerate(rows) if len(row) == width)
    is_named = any(
        len(row) >= width and 2 * sum(bool(_VALUE_START.match(cell)) for cell in row) < width - 1
        for row in rows[:last]
    )
    # Decimal commas cut a row into one more piece than it has numbers.
    return widths[width] * (width - (separator == ",")) * (4 if is_named else 1)
