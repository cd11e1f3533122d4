"""The separator and header of a text table, found from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits
from offkilter.tables.formats.header import HEAD_ROWS, Header, find_header
from offkilter.tables.formats.layout import Facts, Layout, RawRows
from offkilter.tables.formats.options import ReadOptions

Schema = dict[str, type[pl.DataType]]

HEAD_BYTES = 1 << 20
_SEPARATORS = "\t;|,"  # commas lose a tie, as they also occur within numbers and names
_ONE_NUMBER = re.compile(r"[+-]?[\d.]+(,\d+)?\s*")
_ALIGNED_NUMBERS = re.compile(r"(?=.*\.) *([-+.\deE]++ ++)+[-+.\deE]+\s*")


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    lines_before_data: int
    sample: list[list[str]]  # the first rows of data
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
        return RawRows(frame, header.names, layout, header.rows_before_data + rows_before + 1)


def csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_dialect(head: bytes, options: ReadOptions, like: Facts) -> Dialect:
    skipped = options.header_row or 0
    lines = _first_lines(head, skipped)
    separator = options.separator or _find_separator(lines[skipped - bool(skipped) :][:HEAD_ROWS])
    reader = csv_reader(lines, separator)
    rows, ends = [], [0]
    try:
        for row in islice(reader, skipped + HEAD_ROWS):
            limits.check_columns(len(row))
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        raise limits.long_cell(f"row {len(rows) + 1}") from None
    header = find_header(rows, options.header_row, like)
    sample = rows[header.rows_before_data :]
    if header.row:  # cells past the header's end mean that a row has slipped, and get no column
        named = (at for at, name in enumerate(header.names, 1) if name)
        width = max([len(rows[header.row - 1]), *named])
        header = replace(header, names=header.names[:width])
    is_padded = separator == " " or any(f'{separator} "' in line for line in lines)
    return Dialect(separator, header, ends[header.rows_before_data], sample, is_padded)


def _first_lines(head: bytes, skipped: int) -> list[str]:
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", head[:4096])) > 20:
        raise OffkilterError("it is not a table. Save it as CSV, xlsx, Parquet or JSON Lines.")
    lines, size = [], 0
    for line in islice(io.BytesIO(head), 10 * (skipped + HEAD_ROWS)):  # a row may span lines
        limits.check_row_bytes(len(line))
        lines.append(line.decode())
        size += len(line)
        if size > HEAD_BYTES and len(lines) > skipped + 20:
            break
    return lines


def _find_separator(lines: list[str]) -> str:
    """The separator that gives the most rows the same number of cells."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        return ","
    if stated := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0], re.IGNORECASE):
        return stated[1]
    first, *others = lines
    if "," not in first and "," in "".join(others) and all(map(_ONE_NUMBER.fullmatch, others)):
        return ";"  # one column, with decimal commas

    def agreement(separator: str) -> int:
        try:
            widths = Counter(map(len, csv_reader(lines, separator)))
        except csv.Error:
            return 0
        agreeing = max((rows for width, rows in widths.items() if width > 1), default=0)
        return agreeing if agreeing > 1 or separator in first else 0

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if all(map(_ALIGNED_NUMBERS.fullmatch, others or lines)) else ","
