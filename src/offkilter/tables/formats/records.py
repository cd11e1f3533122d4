"""Parquet and JSON Lines, which carry their own column names and types."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits
from offkilter.tables.formats.decoding import BOM, Transcoder
from offkilter.tables.formats.layout import Layout, RawRows
from offkilter.tables.formats.options import ReadOptions
from offkilter.tables.formats.sources import Opened

PARQUET_MAGIC = b"PAR1"
_CELLS_PER_SLICE = 4_000_000
_CELLS_LOADED = 40_000_000


def read_parquet(source: Opened, whole: bool) -> Iterator[RawRows]:
    with _refusing("Parquet"):
        scan = pl.scan_parquet(
            source.path or io.BytesIO(source.stream.read()), glob=False, hive_partitioning=False
        )
        width = len(scan.collect_schema())
        limits.check_columns(width)
        height = scan.select(pl.len()).collect().item()
        step = max(1, height if whole else _CELLS_PER_SLICE // max(1, width))
        # A column of a row group is loaded whole, and a long file may be a single group.
        together = max(1, width // 8, width if whole else _CELLS_LOADED // max(1, height))
        parts = [pl.nth(range(width)[at : at + together]) for at in range(0, width, together)]
        # Slices, unlike polars' own batches, are not read ahead of a slow consumer.
        for start in range(0, max(1, height), step):
            rows = scan.slice(start, step)
            frame = pl.DataFrame([cells for part in parts for cells in rows.select(part).collect()])
            yield RawRows(frame, tuple(frame.columns), Layout("Parquet"), start + 1)


def read_json_lines(source: Opened, options: ReadOptions, whole: bool) -> Iterator[RawRows]:
    transcoder = Transcoder(options.encoding, None)
    blocks = _whole_lines(transcoder([source.stream.read()] if whole else source.blocks()))
    names: dict[str, None] = {}
    first_row = 1
    for lines in [b"".join(blocks)] if whole else blocks:
        frame = _parse_json_lines(lines.removeprefix(BOM).lstrip())
        names |= dict.fromkeys(frame.columns)
        limits.check_columns(len(names))
        found = {cells.name: cells for cells in frame if cells.dtype != pl.Null}
        blank = pl.Series([None] * frame.height, dtype=pl.String)
        frame = pl.DataFrame({name: found.get(name, blank) for name in names})
        layout = Layout("JSON Lines", transcoder.encoding or "utf-8")
        yield RawRows(frame, tuple(names), layout, first_row)
        first_row += frame.height


def _parse_json_lines(lines: bytes) -> pl.DataFrame:
    with _refusing("JSON Lines (one object on each line)"):
        try:
            return _parse_strictly(lines)
        except pl.exceptions.PolarsError:  # NaN, as Python writes it, or values of mixed types
            texts = (_as_texts(line) for line in lines.splitlines() if line.strip())
            return _parse_strictly("\n".join(texts).encode())


def _as_texts(line: bytes) -> str:
    return json.dumps(json.loads(line, parse_float=str, parse_int=str, parse_constant=str))


def _parse_strictly(lines: bytes) -> pl.DataFrame:
    order = json.loads(io.BytesIO(lines).readline())  # polars shuffles the keys of long objects
    schema = pl.scan_ndjson(lines, infer_schema_length=None).collect_schema()
    limits.check_columns(len(schema))
    limits.check_padding(lines.count(b"\n"), len(schema), len(lines))
    frame = pl.read_ndjson(lines, schema=schema)
    frame = pl.DataFrame([frame[name] for name in dict.fromkeys([*order, *schema])])
    while any(dtype == pl.Struct for dtype in frame.dtypes):
        frame = frame.unnest(pl.selectors.struct(), separator=".")
    return frame


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        lines, end, rest = (rest + block).rpartition(b"\n")
        limits.check_row_bytes(len(rest))
        if lines.strip():
            yield lines + end
    if rest.strip():
        yield rest


@contextmanager
def _refusing(format_name: str) -> Iterator[None]:
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        json.JSONDecodeError,
        RecursionError,
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise OffkilterError(
            f"it is not valid {format_name}: {cause!r}. Copy or export it again."
        ) from error
