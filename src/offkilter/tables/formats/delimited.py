"""CSV and TSV as rows of text. polars splits regular files, and the csv module the rest."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits
from offkilter.tables.formats.clean_csv import read_clean_csv
from offkilter.tables.formats.decoding import BOM, Transcoder
from offkilter.tables.formats.dialect import Dialect, csv_reader, find_dialect, split_lines
from offkilter.tables.formats.header import HEAD_ROWS
from offkilter.tables.formats.layout import Facts, name_key
from offkilter.tables.formats.options import ReadOptions, option
from offkilter.tables.formats.raw_rows import RawRows
from offkilter.tables.formats.sources import Opened
from offkilter.tables.formats.vocabulary import SUMMARY, are_units

# A quote opens a quoted cell only at the cell's start; elsewhere it stands for inches.
_WHOLE_ROWS = re.compile(
    rb'(?:(?:(?<![^\n,;\t| ])"(?:[^"]++|"")*+"|[^"\n]++|(?<=[^\n,;\t| ])")*+\n)*+'
)
_LINES_TO_SEE_A_HEADER = 20


def read_delimited(
    source: Opened, options: ReadOptions, like: Facts, whole: bool
) -> Iterator[RawRows]:
    """All rows at once if `whole`, or else a block at a time."""
    if whole and source.path and (cells := read_clean_csv(source.path, options, like)):
        yield cells
        return
    transcoder = Transcoder(options.encoding, like.get("encoding"))
    blocks = _whole_rows(transcoder([source.stream.read()] if whole else source.blocks()))
    head = b""
    for block in blocks:
        head += block
        if not whole and _is_enough(head, options, like):
            break
    dialect = find_dialect(head, options, like)
    body = head.split(b"\n", dialect.lines_before_data)[dialect.lines_before_data :]
    del head
    rows_before = 0
    for block in chain(body or [b""], blocks):
        faults: dict[int, str] = {}
        frame = _split(block, dialect, rows_before, faults)
        yield replace(dialect.cells(frame, transcoder.encoding, rows_before), faults=faults)
        rows_before += frame.height


def _whole_rows(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks cut between rows, with line feeds for line ends."""
    rest, after_return, is_first = b"", False, True
    for block in blocks:
        if not block:
            continue
        ends_in_return = block.endswith(b"\r")
        block = block.removeprefix(b"\n" if after_return else BOM if is_first else b"")
        after_return, is_first = ends_in_return, False
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        block = rest + block
        end = _end_of_rows(block)
        rest = block[end:]
        limits.check_row_bytes(len(rest))
        if end:
            yield block[:end]
    yield rest


def _end_of_rows(text: bytes) -> int:
    end = text.rfind(b"\n") + 1
    if b'"' not in text or text.count(b'"', 0, end) % 2 == 0:
        return end
    rows = _WHOLE_ROWS.match(text)
    return rows.end() if rows else 0


def _is_enough(head: bytes, options: ReadOptions, like: Facts) -> bool:
    """Whether the rows so far show a header and data, so that a pipe need not wait for more."""
    lines = head.count(b"\n")
    if lines <= (options.header_row or 0) or not head.strip():
        return False
    if lines >= HEAD_ROWS + (options.header_row or 0):
        return True
    dialect = find_dialect(head, options, like)
    names = [name_key(name) for name in dialect.header.names if name]
    if options.header_row is None and lines < _LINES_TO_SEE_A_HEADER:
        known = like.get("kinds")
        if not (any(name in known for name in names) if known else len(names) > 1):
            return False
    filled = (cells for row in dialect.sample if (cells := [cell for cell in row if cell]))
    return any(not SUMMARY.search(cells[0]) and not are_units(cells) for cells in filled)


def _split(
    block: bytes, dialect: Dialect, rows_before: int, faults: dict[int, str]
) -> pl.DataFrame:
    limits.check_padding(block.count(b"\n"), len(dialect.schema), len(block))
    if block and not dialect.is_padded:
        try:
            # The first line keeps polars from taking the text for a packed file.
            return pl.read_csv(
                b"\n" + block,
                skip_lines=1,
                has_header=False,
                separator=dialect.separator,
                schema=dialect.schema,
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            pass
    rows = _irregular_rows(block, dialect, dialect.header.rows_before_data + rows_before, faults)
    parts = iter(lambda: list(islice(rows, 50_000)), [])
    return pl.concat([dialect.frame_of(part) for part in chain([[]], parts)])


def _irregular_rows(
    block: bytes, dialect: Dialect, rows_before: int, faults: dict[int, str]
) -> Iterator[list[str]]:
    """Rows with stray quotes or spare separators. One that is too wide may be a footer, so it is
    only entered in `faults`, with its spare cells joined to its last."""
    width, separator = len(dialect.schema), dialect.separator
    lines = [line.decode() for line in io.BytesIO(block)]
    start, number = 0, rows_before + 1
    try:
        for row, end in split_lines(lines, separator, dialect.alignment):
            if any("\n" in cell for cell in row):
                list(csv_reader(lines[start:end], separator, strict=True))
            if any(cell.strip() for cell in row[width:]):
                faults[number] = (
                    f"row {number} has {len(row)} cells but the header has {width}: "
                    f"{lines[start].strip()[:80]!r}. Put quotes around cells that contain "
                    f"{separator!r}; or if the table was misjudged, pass an option such as "
                    f"{option('separator', ';')} or {option('header_row', number)}."
                )
                row[width - 1 :] = [separator.join(row[width - 1 :])]
            yield row
            start, number = end, number + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise limits.long_cell(f"row {number}") from None
        raise OffkilterError(
            f"row {number} opens a quote that is not closed: {lines[start].strip()[:80]!r}. "
            "Close or remove it."
        ) from None
