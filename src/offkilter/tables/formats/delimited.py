"""CSV and TSV as rows of text. polars splits regular files, and the csv module the rest."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import polars as pl

from offkilter.tables.formats import limits, stopping
from offkilter.tables.formats.clean_csv import read_clean_csv
from offkilter.tables.formats.decoding import BOM, Transcoder
from offkilter.tables.formats.dialect import Dialect, csv_reader, find_dialect, split_lines
from offkilter.tables.formats.header import HEAD_ROWS
from offkilter.tables.formats.layout import Facts, name_key
from offkilter.tables.formats.options import ReadOptions, option
from offkilter.tables.formats.raw_rows import Fault, RawRows
from offkilter.tables.formats.sources import Opened
from offkilter.tables.formats.vocabulary import SUMMARY, are_units

# A quote opens a quoted cell only at the cell's start; elsewhere it stands for inches.
_WHOLE_ROWS = re.compile(
    rb'(?:(?:(?<![^\n,;\t| ])"(?:[^"]++|"")*+"|[^"\n]++|(?<=[^\n,;\t| ])")*+\n)*+'
)
_LINES_TO_SEE_A_HEADER = 20
_MOST_QUOTED_LINES = 100


def read_delimited(
    source: Opened, options: ReadOptions, like: Facts, whole: bool
) -> Iterator[RawRows]:
    """All rows at once if `whole`, or else a block at a time."""
    if whole and source.path and (cells := read_clean_csv(source.path, options, like)):
        yield cells
        return
    is_live = source.live is not None
    transcoder = Transcoder(options.encoding, like.get("encoding"), is_live)
    blocks = _whole_rows(transcoder([source.stream.read()] if whole else source.blocks()), is_live)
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
        faults: dict[int, Fault] = {}
        frame = _split(block, dialect, faults)
        cells = dialect.cells(frame, transcoder.encoding, rows_before)
        yield replace(cells, faults=faults, is_live=is_live)
        rows_before += frame.height


def _whole_rows(blocks: Iterable[bytes], is_live: bool) -> Iterator[bytes]:
    """Blocks cut between rows, with line feeds for line ends."""
    rest, last_row, after_return, is_first = b"", b"", False, True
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
        if end:
            last_row = block[block.rfind(b"\n", 0, end - 1) + 1 : end]
        if is_live and _is_never_closed(block[end:], last_row):
            end = block.rfind(b"\n") + 1
        rest = block[end:]
        limits.check_row_bytes(len(rest))
        if end:
            yield block[:end]
    yield rest[: rest.rfind(b"\n") + 1] if stopping.is_stopped() else rest


def _is_never_closed(text: bytes, last_row: bytes) -> bool:
    """Whether an open quote has taken in a whole record, so that waiting would stall a pipe."""
    separator = max(b",;\t|", key=last_row.count)
    lines = text.split(b"\n")[1:-1]
    is_record = (line.count(separator) >= last_row.count(separator) for line in lines)
    return len(lines) > _MOST_QUOTED_LINES or any(is_record)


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


def _split(block: bytes, dialect: Dialect, faults: dict[int, Fault]) -> pl.DataFrame:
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
    rows = _irregular_rows(block, dialect, faults)
    parts = iter(lambda: list(islice(rows, 50_000)), [])
    return pl.concat([dialect.frame_of(part) for part in chain([[]], parts)])


def _irregular_rows(
    block: bytes, dialect: Dialect, faults: dict[int, Fault]
) -> Iterator[list[str]]:
    """Rows with stray quotes or spare separators. One that is too wide may be a footer, so it is
    only entered in `faults`, with its spare cells joined to its last."""
    width, separator = len(dialect.schema), dialect.separator
    lines = [line.decode() for line in io.BytesIO(block)]
    for at, (row, line, fault) in enumerate(_rows_of(lines, dialect)):
        if not fault and any(cell.strip() for cell in row[width:]):
            fault = Fault.of(
                f"has {len(row)} cells but the header has {width}",
                line,
                f"Put quotes around cells that contain {separator!r}; or if the table was "
                f"misjudged, pass {option('separator', ';')} or {option('header_row', 1)} "
                "with the right value",
            )
        if fault:
            faults[at] = fault
            row[width - 1 :] = [separator.join(row[width - 1 :])]
        yield row


def _rows_of(lines: list[str], dialect: Dialect) -> Iterator[tuple[list[str], str, Fault | None]]:
    """Each row with its first line. After a line that cannot be split, the next starts afresh."""
    start = 0
    while (first := start) < len(lines):
        rest = map(lines.__getitem__, range(first, len(lines)))
        try:
            for row, n_lines in split_lines(rest, dialect.separator, dialect.alignment):
                if any("\n" in cell for cell in row):
                    list(csv_reader(lines[start : first + n_lines], dialect.separator, strict=True))
                yield row, lines[start], None
                start = first + n_lines
        except csv.Error:
            line, limit = lines[start].rstrip("\n"), limits.MAX_CELL_LENGTH
            fault = Fault.of("opens a quote that is not closed", line, "Close or remove it")
            if len(line) > limit:
                what = f"has a cell past the limit of {limit:,} characters"
                fault = Fault.of(what, line, "Shorten it")
            yield line[:limit].split(dialect.separator), line, fault
            start += 1
