"""Write tables as CSV, TSV, xlsx, Parquet or JSON Lines, atomically and with text kept as text."""

import datetime as dt
import gzip
import io
import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Self

import polars as pl
lazy import narwhals as nw

from offkilter.errors import OffkilterError
from offkilter.tables.formats import dates
from offkilter.tables.formats.atomic import Destination, atomic_write, check_path
from offkilter.tables.formats.forking import check_threads
from offkilter.tables.formats.numbers import are_labels, to_numbers
from offkilter.tables.formats.sheet_writer import Highlight, SheetWriter

__all__ = [
    "TableWriter",
    "atomic_write",
    "check_destination",
    "check_path",
    "format_of",
    "unguarded",
    "write_table",
]

_FORMATS = {
    "": "csv",
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_CELLS_PER_WRITE = 1_000_000
_FORMULA = r"^[\t\r]|^\s*[=+\-@＝＋－＠]"
# A signed number with or without a unit, or a row of dashes.
_HARMLESS = (
    r"^\s*([+\-－][$€£¥]?[\d.,][\d., \u00a0\u202f'’]*([eE][+-]?\d+)?\s?[\p{L}%°℃$€£/]{0,6}"
    r"|[+-](?i:inf|infinity|nan)|[-+－]+)\s*$"
)
_CONTROLS = [chr(code) for code in (*range(32), *range(127, 160)) if chr(code) not in "\t\n"]


def write_table(
    frame: Any,
    destination: Destination,
    *,
    highlight: Highlight | None = None,
    protect: Iterable[Destination] = (),
) -> None:
    """Write a frame in the format that the name's suffix says; "-" is CSV on standard output.

    The file is replaced in one step, so an error leaves the old one whole.

    Parameters
    ----------
    frame : a polars or pandas frame, or an Arrow table.
    destination : a path that ends in .csv, .tsv or .jsonl (each also with .gz), .xlsx or .parquet.
    highlight : the position of each flagged row, from 0, with the names of its blamed columns.
        Only xlsx shows them.
    protect : paths that must not be overwritten, such as the inputs.

    Example
    -------
    >>> import offkilter as ok
    >>> import polars as pl
    >>> parts = pl.DataFrame({"lot": ["007", "008"], "mass": [5.1, 9.9]})
    >>> ok.write_table(parts, "parts.xlsx", highlight={1: ["mass"]})
    >>> ok.read_table("parts.xlsx").rows()
    [('007', 5.1), ('008', 9.9)]
    """
    with TableWriter(destination, protect=protect) as writer:
        frame = _as_polars(frame)
        if format_of(destination) == "xlsx":
            texts = (cells for cells in frame if cells.dtype == pl.String and are_labels(cells))
            frame = frame.with_columns(cells.cast(pl.Categorical) for cells in texts)
        writer.write(frame, highlight)


def _as_polars(frame: Any) -> pl.DataFrame:
    is_polars = isinstance(frame, pl.DataFrame)
    return frame if is_polars else nw.from_native(frame, eager_only=True).to_polars()


def format_of(destination: Destination) -> str:
    """One of "csv", "tsv", "xlsx", "parquet" and "jsonl"."""
    name = Path(destination).name.lower()
    found = _FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if found is None or (name.endswith(".gz") and found in ("xlsx", "parquet")):
        raise OffkilterError(
            f"{destination}: its ending names no format that is written. "
            "Use .csv, .tsv or .jsonl (each also with .gz), .xlsx or .parquet."
        )
    return found


def check_destination(destination: Destination, protect: Iterable[Destination] = ()) -> None:
    """Raise now what writing a table to `destination` would raise after the work is done."""
    check_path(destination, protect)
    format_of(destination)


class TableWriter:
    """Writes a table in parts. The file appears, whole, when the `with` block ends.

    Parameters
    ----------
    destination : a path, whose suffix names the format as for `write_table`, or "-".
    protect : paths that must not be overwritten, such as the inputs.
    live : for rows that cannot be had again. CSV, TSV and JSON Lines then appear part by part,
        and an error within the block does not lose the parts before it.

    Example
    -------
    >>> import offkilter as ok
    >>> import polars as pl
    >>> from offkilter.tables.writing import TableWriter
    >>> with TableWriter("parts.parquet") as writer:
    ...     writer.write(pl.DataFrame({"mass": [5.1, 5.2]}))
    ...     writer.write(pl.DataFrame({"mass": [4.9]}))
    >>> ok.read_table("parts.parquet")["mass"].to_list()
    [5.1, 5.2, 4.9]
    """

    def __init__(
        self, destination: Destination, *, protect: Iterable[Destination] = (), live: bool = False
    ) -> None:
        check_destination(destination, protect)
        check_threads()
        self._context, self._stack = _format_writer(destination, live), ExitStack()
        self._writer: SheetWriter | _ParquetWriter | _TextWriter | None = None
        self._columns: list[str] | None = None
        self._is_live, self._has_rows = live, False

    def __enter__(self) -> Self:
        if not self._is_live:  # which leaves the old file until there is something to write
            self._writer = self._stack.enter_context(self._context)
        return self

    def __exit__(self, *error: Any) -> bool | None:
        if self._is_live and self._has_rows and not isinstance(error[1], OSError):
            error = None, None, None  # the file is finished, and the error goes on
        return self._stack.__exit__(*error)

    def write(self, frame: Any, highlight: Highlight | None = None) -> None:
        """Add rows. Positions in `highlight` count from the first row of this frame."""
        frame = _as_polars(frame)
        self._columns = self._columns or frame.columns
        if differing := set(frame.columns) ^ set(self._columns):
            raise OffkilterError(
                f"The column {min(differing)!r} is in some parts of the table and not in others. "
                "Give every part the same columns."
            )
        frame = pl.DataFrame([frame[name] for name in self._columns])
        self._writer = self._writer or self._stack.enter_context(self._context)
        if isinstance(self._writer, SheetWriter):
            self._writer.write(_flat(frame, pl.Categorical, pl.Enum, pl.Duration), highlight or {})
        else:
            self._writer.write(frame)
        self._has_rows = True


@contextmanager
def _format_writer(
    destination: Destination, is_live: bool
) -> Iterator[SheetWriter | _ParquetWriter | _TextWriter]:
    kind = format_of(destination)
    with ExitStack() as stack:
        is_text = kind not in ("xlsx", "parquet")
        file = stack.enter_context(atomic_write(destination, in_place=is_live and is_text))
        if not is_text:
            scratch = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            writer = (SheetWriter if kind == "xlsx" else _ParquetWriter)(file, scratch)
            if isinstance(writer, SheetWriter):
                stack.callback(writer.close)
            yield writer
            writer.finish()
        elif str(destination).lower().endswith(".gz"):
            packed: Any = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
            yield _TextWriter(packed, kind, bom=True, escape=False)
        else:
            is_file = _is_regular(file)
            yield _TextWriter(file, kind, bom=is_file and destination != "-", escape=not is_file)


def _is_regular(file: IO[bytes]) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except io.UnsupportedOperation:
        return False


class _TextWriter:
    """Excel needs the `bom` to see UTF-8. What may end on a terminal must `escape` controls."""

    def __init__(self, file: IO[bytes], kind: str, *, bom: bool, escape: bool) -> None:
        self._file, self._kind, self._bom, self._escape = file, kind, bom, escape
        self._needs_header = kind != "jsonl"

    def write(self, frame: pl.DataFrame) -> None:
        if self._needs_header:
            names = pl.DataFrame(
                [pl.Series(str(at), [name]) for at, name in enumerate(frame.columns)]
            )
            self._file.write(("\ufeff" * self._bom + self._text(names)).encode())
            self._needs_header = False
        for part in frame.iter_slices(max(1, _CELLS_PER_WRITE // max(1, frame.width))):
            self._file.write(self._text(part).encode())
        self._file.flush()

    def _text(self, frame: pl.DataFrame) -> str:
        if self._kind == "jsonl":
            raw = [cells for cells in frame if "Binary" in str(cells.dtype)]  # at any depth
            frame = frame.with_columns(_flat(pl.DataFrame(raw)).get_columns())
            text, spelling = frame.write_ndjson(), "\\u{:04x}"
        else:
            safe = [
                _for_spreadsheets(cells.alias(str(at))) for at, cells in enumerate(_flat(frame))
            ]
            separator = "\t" if self._kind == "tsv" else ","
            text = pl.DataFrame(safe).write_csv(include_header=False, separator=separator)
            spelling = "\\x{:02x}"
        if self._escape:
            visible = [spelling.format(ord(char)) for char in _CONTROLS]
            text = pl.Series([text]).str.replace_many(_CONTROLS, visible).item()
        return text


def _for_spreadsheets(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Datetime, pl.Time) and not getattr(cells.dtype, "time_zone", None):
        return dates.spelled(cells)
    if cells.dtype != pl.String or to_numbers(cells) is not None:
        return cells
    if not (risky := cells.str.contains(_FORMULA)).any():
        return cells
    risky &= ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def unguarded(cells: pl.Series) -> pl.Series:
    """Text from one of our CSV files, without the apostrophe that kept it from being run."""
    bare = cells.str.strip_prefix("'")
    return bare.zip_with(bare.str.contains(_FORMULA).fill_null(False), cells)


def _flat(frame: pl.DataFrame, *kept: type[pl.DataType]) -> pl.DataFrame:
    """The frame with text in place of the types that a grid of cells has no form for."""

    def flat(cells: pl.Series) -> pl.Series:
        if cells.dtype in kept:
            return cells
        if cells.dtype in (pl.Categorical, pl.Enum):
            return cells.cast(pl.String)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
            return pl.Series(cells.name, map(_spelled, cells.to_list()), pl.String)
        return cells

    return pl.DataFrame([flat(cells) for cells in frame])


def _spelled(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, dt.timedelta):  # as pandas does, since 0:04:50 may be a time of day
        return f"{value.days} days {(dt.datetime.min + value % dt.timedelta(1)).time()}"
    return None if value is None else str(value)


class _ParquetWriter:
    """Parts wait on disk, since a later one may widen a column's type."""

    def __init__(self, file: IO[bytes], scratch: Path) -> None:
        self._file, self._scratch = file, scratch
        self._parts: list[tuple[Path, set[str]]] = []  # each with its blank columns

    def write(self, frame: pl.DataFrame) -> None:
        path = self._scratch / f"{len(self._parts)}.arrow"
        self._parts.append((path, {cells.name for cells in frame if not cells.count()}))
        with _as_os_error():
            frame.write_ipc(path, compression="lz4")

    def finish(self) -> None:
        parts = []
        never_filled = set.intersection(*[blank for _, blank in self._parts] or [set()])
        for path, blank in self._parts:  # blanks have no say in a column's type
            untyped = (pl.lit(None).alias(name) for name in blank - never_filled)
            parts.append(pl.scan_ipc(path, glob=False).with_columns(untyped))
        with _as_os_error():
            whole = pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed", parallel=False)
            whole.sink_parquet(self._file)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """polars reports a full disk as an error of its own."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).partition("\n")[0]) from error
