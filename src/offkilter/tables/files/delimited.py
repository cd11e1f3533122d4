"""CSV and TSV as rows of text. polars splits regular files, and the csv module the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.files import limits, numbers
from offkilter.tables.files.header import HEAD_ROWS, Header, find_header
from offkilter.tables.files.layout import Cells, Facts, Layout, name_key
from offkilter.tables.files.options import ReadOptions, option
from offkilter.tables.files.sources import Decoder, Opened

_SEPARATORS = "\t;|,"  # commas come last in a tie, as they also occur within numbers and names
_HEAD_BYTES = 1 << 20
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class _Dialect:
    separator: str
    header: Header
    lines_before_data: int
    sample: list[list[str]]
    is_regular: bool  # whether polars splits it as the csv module does

    @property
    def schema(self) -> dict[str, type[pl.DataType]]:
        return {str(column): pl.String for column in range(len(self.header.names))}

    def cells(self, frame: pl.DataFrame, encoding: str | None, rows_before: int = 0) -> Cells:
        header = self.header
        layout = Layout(
            "TSV" if self.separator == "\t" else "CSV",
            encoding or "utf-8",
            self.separator,
            header_row=header.row,
            skipped_rows=header.skipped,
        )
        return Cells(frame, header.names, layout, header.rows_before_data + rows_before + 1)


def read_delimited(
    source: Opened, options: ReadOptions, like: Facts, whole: bool
) -> Iterator[Cells]:
    """All rows at once if `whole`, or else a block at a time."""
    if whole and source.path and (cells := _read_clean_file(source.path, options, like)):
        yield cells
        return
    decoder = Decoder(options.encoding, like.get("encoding"))
    blocks = _whole_rows(decoder([source.stream.read()] if whole else source.blocks()))
    head = b""
    for block in blocks:
        head += block
        if not whole and _is_enough(head, options, like):
            break
    dialect = _find_dialect(head, options)
    body = head.split(b"\n", dialect.lines_before_data)[dialect.lines_before_data :]
    del head
    rows_before = 0
    for block in chain(body or [b""], blocks):
        frame = _split(block, dialect, rows_before)
        yield dialect.cells(frame, decoder.encoding, rows_before)
        rows_before += frame.height


def _read_clean_file(path: Path, options: ReadOptions, like: Facts) -> Cells | None:
    """Let polars map a UTF-8 file and parse its numbers directly; None if any cell objects."""
    with path.open("rb") as file:
        start = file.read(_HEAD_BYTES)
    if len(start) < _HEAD_BYTES or options.decimal == ",":
        return None
    decoder = Decoder(options.encoding, like.get("encoding"))
    head = next(_whole_rows(islice(decoder([start]), 1)))
    if not start.removeprefix(_BOM).replace(b"\r\n", b"\n").startswith(head):
        return None
    dialect = _find_dialect(head, options)
    if not dialect.is_regular or len(dialect.sample) < 10:
        return None
    before = path.stat()

    def scan(schema: dict[str, type[pl.DataType]]) -> pl.LazyFrame:
        return pl.scan_csv(
            path,
            has_header=False,
            separator=dialect.separator,
            skip_lines=dialect.lines_before_data,
            schema=schema,
            glob=False,
        )

    def written() -> pl.DataFrame:
        now = path.stat() if path.exists() else None
        if not now or (now.st_size <= before.st_size and now.st_mtime_ns != before.st_mtime_ns):
            raise OffkilterError(f"{path}: it changed while it was in use. Read it again.")
        return scan(dialect.schema).head(frame.height).collect()

    try:
        if len(dialect.schema) > 64:
            rows = scan(dialect.schema).select(pl.len()).collect().item()
            limits.check_padding(rows, len(dialect.schema), before.st_size)
        frame = scan(_number_types(dialect, like)).collect()
    except (pl.exceptions.PolarsError, OSError):
        return None
    return replace(dialect.cells(frame, decoder.encoding), written=written)


def _number_types(dialect: _Dialect, like: Facts) -> dict[str, type[pl.DataType]]:
    schema = dialect.schema
    for name, cells in zip(dialect.header.names, _frame_of(dialect.sample, dialect), strict=True):
        is_free = like.get("kinds", {}).get(name_key(name), "number") == "number"
        cast = numbers.to_numbers(cells)
        if is_free and cast is not None and numbers.decimal_shown(cells) == ".":
            schema[cells.name] = pl.Float64
    return schema


def _whole_rows(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks cut between rows, with line feeds for line ends."""
    rest, after_return, is_first = b"", False, True
    for block in blocks:
        if not block:
            continue
        ends_in_return = block.endswith(b"\r")
        block = block.removeprefix(b"\n" if after_return else _BOM if is_first else b"")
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
    # Either a quoted cell goes on past the last line, or a quote stands for inches.
    rows = re.match(
        rb'(?:(?:(?<![^\n,;\t| ])"(?:[^"]++|"")*+"|[^"\n]++|(?<=[^\n,;\t| ])")*+\n)*+', text
    )
    return rows.end() if rows else 0


def _is_enough(head: bytes, options: ReadOptions, like: Facts) -> bool:
    """Whether the rows so far show a header and data, so that a pipe need not wait for more."""
    lines = head.count(b"\n")
    if lines <= (options.header_row or 0) or not head.strip():
        return False
    if lines >= HEAD_ROWS + (options.header_row or 0):
        return True
    dialect = _find_dialect(head, options)
    names = [name_key(name) for name in dialect.header.names if name]
    if options.header_row is None and lines < 20:
        known = like.get("kinds")
        if not (any(name in known for name in names) if known else len(names) > 1):
            return False
    return any(map(any, dialect.sample))


def _find_dialect(head: bytes, options: ReadOptions) -> _Dialect:
    count = HEAD_ROWS + (options.header_row or 0)
    lines, size = [], 0
    for line in islice(io.BytesIO(head), 10 * count):
        limits.check_row_bytes(len(line))
        lines.append(line.decode())
        size += len(line)
        if size > _HEAD_BYTES and len(lines) > 20 + (options.header_row or 0):
            break
    if sum(map(len, re.findall(r"[\x01-\x08\x0e-\x19]+", "".join(lines)[:4096]))) > 20:
        raise OffkilterError("it is not a table. Save it as CSV, xlsx, Parquet or JSON Lines.")
    hint = re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0], re.IGNORECASE) if lines else None
    separator = options.separator or (hint[1] if hint else _find_separator(lines[:count]))
    reader = _reader(lines, separator)
    rows, ends = [], [0]
    try:
        for row in islice(reader, count):
            limits.check_columns(len(row))
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        raise limits.long_cell(f"row {len(rows) + 1}") from None
    header = find_header(rows, options.header_row)
    sample = rows[header.rows_before_data :]
    # Cells past the header's end mean that a row has slipped, so they get no column.
    width = len(rows[header.row - 1]) if header.row else max(map(len, sample), default=1)
    if header.row:
        width = max([width, *(at for at, name in enumerate(header.names, 1) if name)])
    is_padded = separator == " " or any(f'{separator} "' in line for line in lines)
    header = replace(header, names=header.names[:width])
    return _Dialect(separator, header, ends[header.rows_before_data], sample, not is_padded)


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> "csv._reader":
    lines = (line.strip(" \n") + "\n" for line in lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(lines: list[str]) -> str:
    """The separator that gives the most rows the same number of cells."""
    lines = [line for line in lines if line.strip()]
    if len(lines) > 1 and "," not in lines[0]:
        is_number = [re.fullmatch(r"[+-]?[\d.]+(,\d+)?\s*", line) for line in lines[1:]]
        if all(is_number) and any("," in line for line in lines):
            return ";"  # one column, with decimal commas

    def agreement(separator: str) -> int:
        try:
            widths = Counter(map(len, _reader(lines, separator)))
        except csv.Error:
            return 0
        agreeing = max((rows for width, rows in widths.items() if width > 1), default=0)
        return agreeing if agreeing >= min(2, len(lines)) or separator in lines[0] else 0

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    is_aligned = lines and all(
        re.fullmatch(r" *([-+.\deE]+ +)+[-+.\deE]+\s*", line) and "." in line
        for line in lines[1:] or lines
    )
    return " " if is_aligned else ","


def _split(block: bytes, dialect: _Dialect, rows_before: int) -> pl.DataFrame:
    limits.check_padding(block.count(b"\n"), len(dialect.schema), len(block))
    if dialect.is_regular and block:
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
    rows = _irregular_rows(block, dialect, dialect.header.rows_before_data + rows_before)
    parts = iter(lambda: list(islice(rows, 50_000)), [])
    return pl.concat([_frame_of(part, dialect) for part in chain([[]], parts)])


def _irregular_rows(block: bytes, dialect: _Dialect, rows_before: int) -> Iterator[list[str]]:
    """Rows with stray quotes or spare separators. Refuses those that would shift or swallow cells."""
    width, separator = len(dialect.schema), dialect.separator
    lines = [line.decode() for line in io.BytesIO(block)]
    reader, start, number = _reader(lines, separator), 0, rows_before + 1
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                list(_reader(lines[start : reader.line_num], separator, strict=True))
            if any(cell.strip() for cell in row[width:]):
                raise OffkilterError(
                    f"row {number} has {len(row)} cells but the header has {width}: "
                    f"{lines[start].strip()[:80]!r}. Put quotes around cells that contain "
                    f"{separator!r}; or if the table was misjudged, pass an option such as "
                    f"{option('separator', ';')} or {option('header_row', number)}."
                )
            yield row
            start, number = reader.line_num, number + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise limits.long_cell(f"row {number}") from None
        raise OffkilterError(
            f"row {number} opens a quote that is not closed: {lines[start].strip()[:80]!r}. "
            "Close or remove it."
        ) from None


def _frame_of(rows: list[list[str]], dialect: _Dialect) -> pl.DataFrame:
    columns = {
        name: [row[at] or None if at < len(row) else None for row in rows]
        for at, name in enumerate(dialect.schema)
    }
    return pl.DataFrame(columns, schema=dialect.schema)
