"""The short way through a large, clean UTF-8 file: polars maps it and parses numbers directly.

Whatever this cannot vouch for is left to `delimited`, which gives the same result more slowly.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits, numbers
from offkilter.tables.formats.decoding import Transcoder
from offkilter.tables.formats.dialect import HEAD_BYTES, Dialect, Schema, find_dialect
from offkilter.tables.formats.layout import Facts, name_key
from offkilter.tables.formats.options import ReadOptions
from offkilter.tables.formats.raw_rows import RawRows

_SCAN_BYTES = 1 << 16  # stays in cache; blocks of 1 MiB take three times as long
_NARROW = 64  # columns; padding short lines to this width cannot multiply a file's size by much


def read_clean_csv(path: Path, options: ReadOptions, like: Facts) -> RawRows | None:
    before = path.stat()
    if before.st_size <= HEAD_BYTES or options.decimal == ",":
        return None
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES).replace(b"\r\n", b"\n").rpartition(b"\n")[0]
    transcoder = Transcoder(options.encoding, like.get("encoding"))
    text = next(transcoder([head + b"\n"]))
    if not head or b"\r" in head or transcoder.encoding not in (None, "utf-8", "utf-8-sig"):
        return None
    dialect = find_dialect(text.removeprefix("\ufeff".encode()), options, like)
    if dialect.is_padded or len(dialect.sample) < 10:
        return None

    def scan(schema: Schema) -> pl.LazyFrame:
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
        # A log that has only grown still holds the rows that were read.
        if not now or (now.st_size <= before.st_size and now.st_mtime_ns != before.st_mtime_ns):
            raise OffkilterError(f"{path}: it changed while it was in use. Read it again.")
        return scan(dialect.schema).head(frame.height).collect()

    try:
        if len(dialect.schema) > _NARROW:
            rows = scan(dialect.schema).select(pl.len()).collect().item()
            limits.check_padding(rows, len(dialect.schema), before.st_size)
        frame = scan(_number_types(path, dialect, like)).collect()
    except pl.exceptions.PolarsError, OSError:
        return None
    if any(cells.dtype == pl.Int64 and numbers.has_long_digits(cells) for cells in frame):
        return None
    return replace(dialect.cells(frame, transcoder.encoding), written=written)


def _number_types(path: Path, dialect: Dialect, like: Facts) -> Schema:
    """Types that the first rows suggest. A later cell that does not fit fails the whole read."""
    schema, whole = dialect.schema, []
    sample = dialect.frame_of(dialect.sample)
    marks = {numbers.decimal_shown(cells) for cells in sample}
    has_points = "," not in marks and (
        "." in marks or (dialect.separator == "," and like.get("decimal") != ",")
    )
    for name, cells in zip(dialect.header.names, sample, strict=True):
        cast = numbers.to_numbers(cells) if cells.count() else None
        if cast is None or like.get("kinds", {}).get(name_key(name), "number") != "number":
            continue
        if cast.dtype == pl.Int64:
            whole += [] if numbers.are_codes(cells) else [cells.name]
        elif has_points:
            schema[cells.name] = pl.Float64
    # For a few columns, a cast from text costs less than the search.
    if len(whole) > len(schema) / 5 and not _has_leading_zeros(path, dialect.separator):
        schema |= dict.fromkeys(whole, pl.Int64)
    return schema


def _has_leading_zeros(path: Path, separator: str) -> bool:
    """Whether some cell starts like 007, which polars would read as 7."""
    tail = b"\n\n"
    with path.open("rb") as file:
        while block := file.read(_SCAN_BYTES):
            text = np.frombuffer(tail + block, np.uint8)
            before, digits = text[:-2], text - np.uint8(ord("0"))
            found = (before == ord(separator)) | (before == ord("\n")) | (before == ord('"'))
            found &= digits[1:-1] == 0
            found &= digits[2:] < 10
            if found.any():
                return True
            tail = block[-2:]
    return False
