"""Parquet and JSON Lines, which carry their own column names and types."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.files import limits
from offkilter.tables.files.layout import Cells, Layout
from offkilter.tables.files.options import ReadOptions
from offkilter.tables.files.sources import Decoder, Opened

PARQUET_MAGIC = b"PAR1"
_CELLS_PER_SLICE = 4_000_000


def read_parquet(source: Opened, whole: bool) -> Iterator[Cells]:
    with _refusing("Parquet"):
        scan = pl.scan_parquet(
            source.path or io.BytesIO(source.stream.read()), glob=False, hive_partitioning=False
        )
        width = len(scan.collect_schema())
        limits.check_columns(width)
        height = scan.select(pl.len()).collect().item()
        step = max(1, height if whole else _CELLS_PER_SLICE // max(1, width))
        # Slices, unlike polars' own batches, are not read ahead of a slow consumer.
        for start in range(0, max(1, height), step):
            frame = scan.slice(start, step).collect()
            yield Cells(frame, tuple(frame.columns), Layout("Parquet"), start + 1)


def read_json_lines(source: Opened, options: ReadOptions, whole: bool) -> Iterator[Cells]:
    decoder = Decoder(options.encoding, None)
    names: dict[str, None] = {}
    first_row = 1
    for lines in _whole_lines(decoder([source.stream.read()] if whole else source.blocks()), whole):
        with _refusing("JSON Lines (one object on each line)"):
            frame = pl.read_ndjson(lines, infer_schema_length=None)
            while nested := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
                frame = frame.unnest(nested, separator=".")
        names |= dict.fromkeys(frame.columns)
        limits.check_columns(len(names))
        frame = pl.DataFrame(
            [
                frame.get_column(name, default=pl.Series(name, [None] * frame.height))
                for name in names
            ]
        )
        layout = Layout("JSON Lines", decoder.encoding or "utf-8")
        yield Cells(frame.cast({pl.Null: pl.String}), tuple(names), layout, first_row)
        first_row += frame.height


def _whole_lines(blocks: Iterator[bytes], whole: bool) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        lines, _, rest = (b"", b"", rest + block) if whole else (rest + block).rpartition(b"\n")
        limits.check_row_bytes(0 if whole else len(rest))
        if lines.strip():
            yield lines.removeprefix(b"\xef\xbb\xbf")
    if rest.strip():
        yield rest.removeprefix(b"\xef\xbb\xbf")


@contextmanager
def _refusing(format_name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise OffkilterError(
            f"it is not valid {format_name}: {cause!r}. Copy or export it again."
        ) from error
