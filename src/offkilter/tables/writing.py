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
from offkilter.tables.formats.atomic import Destination, atomic_write, check_path
from offkilter.tables.formats.forking import check_threads
from offkilter.tables.formats.numbers import to_numbers
from offkilter.tables.formats.sheet_writer import Highlight, SheetWriter

__all__ = [
    "TableWriter",
    "atomic_write",
    "check_destination",
    "check_path",
    "format_of",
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
        writer.write(frame, highlight)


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

    def __init__(self, destination: Destination, *, protect: Iterable[Destination] = ()) -> None:
        check_destination(destination, protect)
        check_threads()
        self._context = _format_writer(destination)
        self._columns: list[str] | None = None

    def __enter__(self) -> Self:
        self._writer = self._context.__enter__()
        return self

    def __exit__(self, *error: Any) -> bool | None:
        return self._context.__exit__(*error)

    def write(self, frame: Any, highlight: Highlight | None = None) -> None:
        """Add rows. Positions in `highlight` count from the first row of this frame."""
        if not isinstance(frame, pl.DataFrame):
            frame = nw.from_native(frame, eager_only=True).to_polars()
        self._columns = self._columns or frame.columns
        if differing := set(frame.columns) ^ set(self._columns):
            raise OffkilterError(
                f"The column {min(differing)!r} is in some parts of the table and not in others. "
                "Give every part the same columns."
            )
        frame = pl.DataFrame([frame[name] for name in self._columns])
        if isinstance(self._writer, SheetWriter):
            self._writer.write(_flat(frame, pl.Categorical, pl.Enum, pl.Duration), highlight or {})
        else:
            self._writer.write(frame)


@contextmanager
def _format_writer(
    destination: Destination,
) -> Iterator[SheetWriter | _ParquetWriter | _TextWriter]:
    kind = format_of(destination)
    with ExitStack() as stack:
        file = stack.enter_context(atomic_write(destination))
        if kind in ("xlsx", "parquet"):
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
    if cells.dtype == pl.Datetime and cells.dtype.time_zone is None:  # type: ignore[attr-defined]
        return cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f")  # with a T, Excel shows text
    if cells.dtype == pl.Time:
        return cells.dt.to_string("%H:%M:%S%.f")
    if cells.dtype != pl.String or to_numbers(cells) is not None:
        return cells
    if not (risky := cells.str.contains(_FORMULA)).any():
        return cells
    risky &= ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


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
        self._parts: list[Path] = []

    def write(self, frame: pl.DataFrame) -> None:
        self._parts.append(self._scratch / f"{len(self._parts)}.arrow")
        with _as_os_error():
            frame.write_ipc(self._parts[-1], compression="lz4")

    def finish(self) -> None:
        parts = [pl.scan_ipc(part, glob=False) for part in self._parts] or [pl.LazyFrame()]
        with _as_os_error():
            pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(self._file)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """polars reports a full disk as an error of its own."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).partition("\n")[0]) from error
