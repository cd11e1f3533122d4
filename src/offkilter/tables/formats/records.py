"""Parquet and JSON Lines, which carry their own column names and types."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits, stopping
from offkilter.tables.formats.decoding import BOM, Transcoder
from offkilter.tables.formats.layout import Layout
from offkilter.tables.formats.options import ReadOptions
from offkilter.tables.formats.raw_rows import Fault, RawRows
from offkilter.tables.formats.sources import Opened

PARQUET_MAGIC = b"PAR1"
_CELLS_PER_SLICE = 4_000_000
_CELLS_LOADED = 40_000_000
_TEXT_BYTES_PER_SLICE = 32 << 20
_DAMAGE = pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError, RecursionError
_NO_OBJECT = re.compile(rb"\n[ \t]*+[^{\s]")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(source: Opened, whole: bool) -> Iterator[RawRows]:
    with _refusing("Parquet"):
        scan = pl.scan_parquet(
            source.path or io.BytesIO(source.stream.read()), glob=False, hive_partitioning=False
        )
        schema = scan.collect_schema()
        width = len(schema)
        limits.check_columns(width)
        height = scan.select(pl.len()).collect().item()
        step = max(1, height if whole else _CELLS_PER_SLICE // max(1, width))
        if not whole and (usual := _text_bytes(scan.head(1000).collect())).any():
            step = min(step, 1 + int(_TEXT_BYTES_PER_SLICE / usual.mean()))
        index = [key for key in schema if _PANDAS_INDEX.fullmatch(key) and schema[key].is_numeric()]
        # A column of a row group is loaded whole, and a long file may be a single group.
        together = max(1, width // 8, width if whole else _CELLS_LOADED // max(1, height))
        parts = [pl.nth(range(width)[at : at + together]) for at in range(0, width, together)]
        # Slices, unlike polars' own batches, are not read ahead of a slow consumer.
        for start in range(0, max(1, height), step):
            rows = scan.slice(start, step)
            frame = pl.DataFrame([cells for part in parts for cells in rows.select(part).collect()])
            for first, part in [(0, frame)] if whole else _within_bytes(frame):
                names = tuple(part.columns)
                yield RawRows(part, names, Layout("Parquet"), start + first + 1, index=tuple(index))


def text_length(schema: pl.Schema) -> pl.Expr:
    """The bytes of text in each row. Packing can hide any amount of it in a small file."""
    columns = list(enumerate(schema.dtypes()))
    sizes = [pl.nth(at).bin.size() for at, dtype in columns if dtype == pl.Binary]
    texts = (pl.nth(at) for at, dtype in columns if dtype in (pl.String, pl.Categorical, pl.Enum))
    sizes += [text.cast(pl.String).str.len_bytes() for text in texts]
    return pl.sum_horizontal([size.cast(pl.Int64) for size in sizes] or [pl.lit(0)])


def _text_bytes(frame: pl.DataFrame) -> np.ndarray:
    return frame.select(text_length(frame.schema)).to_series().to_numpy()


def _within_bytes(frame: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
    """The frame in parts of bounded size, each with its first row, should later rows be longer."""
    parts = _text_bytes(frame).cumsum() // (2 * _TEXT_BYTES_PER_SLICE)
    for start, end in pairwise([0, *(1 + np.flatnonzero(np.diff(parts))).tolist(), frame.height]):
        yield start, frame[start:end]


def read_json_lines(source: Opened, options: ReadOptions, whole: bool) -> Iterator[RawRows]:
    is_live = source.live is not None
    transcoder = Transcoder(options.encoding, None, is_live)
    blocks = _whole_lines(transcoder([source.stream.read()] if whole else source.blocks()))
    names: dict[str, None] = {}
    first_row, waiting = 1, b""
    for lines in [b"".join(blocks)] if whole else blocks:
        faults: dict[int, Fault] = {}
        frame = _parse_json_lines(waiting + lines.removeprefix(BOM).lstrip(), faults)
        if faults and not is_live:
            raise faults[min(faults)].error(first_row + min(faults))
        names |= dict.fromkeys(frame.columns)
        limits.check_columns(len(names))
        if waiting := b"" if names else waiting + lines:  # a bad line needs columns to be blank in
            continue
        found = {cells.name: cells for cells in frame if cells.dtype != pl.Null}
        blank = pl.Series([None] * frame.height, dtype=pl.String)
        frame = pl.DataFrame({name: found.get(name, blank) for name in names})
        layout = Layout("JSON Lines", transcoder.encoding or "utf-8")
        yield RawRows(frame, tuple(names), layout, first_row, faults=faults, is_live=is_live)
        first_row += frame.height


def _parse_json_lines(lines: bytes, faults: dict[int, Fault]) -> pl.DataFrame:
    with _refusing("JSON Lines (one object on each line)"):
        try:
            return _parse_strictly(lines)
        except OffkilterError:
            raise
        except _DAMAGE:  # a bad line, NaN as Python writes it, or values of mixed types
            return _parse_leniently(lines, faults)


def _parse_leniently(lines: bytes, faults: dict[int, Fault]) -> pl.DataFrame:
    """Only a column whose values differ in type becomes text."""
    rows: list[dict[str, Any]] = []
    for line in filter(bytes.strip, lines.splitlines()):
        try:
            rows.append(dict(_flattened(json.loads(line))))
        except ValueError, RecursionError:
            advice = "JSON Lines has one object on each line; correct or remove this one"
            faults[len(rows)] = Fault.of("is not a valid JSON object", line.decode(), advice)
            rows.append({})
    names = dict.fromkeys(name for row in rows for name in row)
    limits.check_columns(len(names))
    limits.check_padding(len(rows), len(names), len(lines))

    def column(name: str) -> pl.Series:
        cells = [row.get(name) for row in rows]
        kinds = set(map(type, cells)) - {type(None)}
        if not kinds:
            return pl.Series(name, cells, pl.Null)
        if kinds in ({bool}, {float}, {int, float}, {int}):
            with suppress(OverflowError, TypeError):
                return pl.Series(name, cells, pl.Float64 if float in kinds else None)
        texts = [cell if isinstance(cell, str | None) else json.dumps(cell) for cell in cells]
        return pl.Series(name, texts, pl.String)

    return pl.DataFrame([column(name) for name in names] or None, height=len(rows))


def _flattened(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(record, dict):
        raise ValueError("no object")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _parse_strictly(lines: bytes) -> pl.DataFrame:
    if not lines.startswith(b"{") or _NO_OBJECT.search(
        lines
    ):  # polars would take it for a row of blanks
        raise ValueError("no object")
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
    if rest.strip() and not stopping.is_stopped():
        yield rest


@contextmanager
def _refusing(format_name: str) -> Iterator[None]:
    try:
        yield
    except OffkilterError:
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:200]
        raise OffkilterError(
            f"it is not valid {format_name}: {cause!r}. Copy or export it again."
        ) from error
