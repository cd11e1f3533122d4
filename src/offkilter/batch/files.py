"""A file, a folder, a pattern or a pipe, as one table that comes in batches."""

import io
import os
import stat
import sys
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import polars as pl

from offkilter import progress
from offkilter.batch.runners import Runner, here
from offkilter.errors import OffkilterError, warn
from offkilter.tables.formats import sheet_writer
from offkilter.tables.formats.forking import check_threads
from offkilter.tables.formats.layout import Facts
from offkilter.tables.formats.records import PARQUET_MAGIC, text_length
from offkilter.tables.formats.sources import as_path, is_seekable, name_of
from offkilter.tables.formats.tidying import joined
from offkilter.tables.frames import as_cells
from offkilter.tables.partitions import Mergeable, Work, merge, visit
from offkilter.tables.reading import ReadOptions, Source, Table, expand, open_batches, open_table
from offkilter.tables.writing import format_of

# Up to these sizes a table is read whole. Batches slow a fit, which goes over them several times.
SMALL_BYTES = 64 << 20
FITTED_WHOLE_BYTES = 192 << 20
_PEEKED_BYTES = 1 << 18
_PACKING_RATIO = 5  # a guess, as packed files do not tell their size reliably
_BYTES_PER_CELL = 8


class Size(NamedTuple):
    n_bytes: int  # of the files, or of their cells in memory if that is more
    n_rows: int | None  # roughly, for showing progress


@dataclass(frozen=True)
class Files:
    """Unless it is a pipe, it can be read any number of times."""

    source: Source
    options: ReadOptions
    like: Facts | None = None
    start: int | None = None  # where the table begins in a source that is already open

    @classmethod
    def of(cls, source: str, options: ReadOptions, like: Facts | None = None) -> Files:
        redirected = source == "-" and is_seekable(sys.stdin.buffer)
        return cls(source, options, like, sys.stdin.buffer.tell() if redirected else None)

    @property
    def name(self) -> str:
        return name_of(self.source)

    @cached_property
    def is_pipe(self) -> bool:
        if self.start is not None:
            return False
        path = as_path(str(self.source))
        return self.source == "-" or (path.exists() and _flows(path.stat().st_mode))

    @cached_property
    def is_many(self) -> bool:
        return expand(self.source) != [self.source]

    @cached_property
    def size(self) -> Size:
        """Of anything but a pipe. What cannot be measured is left for the reader to report."""
        if self.start is not None:
            return _size(self._rewound())
        sizes = [_size_at(as_path(str(file))) for file in expand(self.source)]
        rows = [size.n_rows for size in sizes if size.n_rows is not None]
        return Size(
            sum(size.n_bytes for size in sizes), sum(rows) if len(rows) == len(sizes) else None
        )

    @property
    def is_small(self) -> bool:
        return not self.is_pipe and self.size.n_bytes <= SMALL_BYTES

    @property
    def is_fitted_whole(self) -> bool:
        return self.size.n_bytes <= FITTED_WHOLE_BYTES

    def check_fits(self, destination: str) -> None:
        """Refuse a result that is too long for its format, before the rows are worked on."""
        if format_of(destination) != "xlsx" or self.is_pipe:
            return
        if (self.size.n_rows or self.size.n_bytes) > sheet_writer.MAX_ROWS / 4:  # only an estimate
            with warnings.catch_warnings(action="ignore"), closing(self.batches()) as batches:
                for n_rows in accumulate(table.frame.height for table in batches):
                    sheet_writer.check_size(n_rows, 0)

    @cached_property
    def first_rows(self) -> Table:
        """Enough to show the columns, and how the table is written."""
        if self.is_small:
            return self.whole
        with closing(self.batches()) as batches:
            return next(batches)

    @contextmanager
    def rereadable(self, most_bytes: int | None = None) -> Iterator[Files]:
        """A pipe is first copied to a temporary file, as far as just past `most_bytes`."""
        if not self.is_pipe:
            yield self
            return
        with ExitStack() as stack:
            pipe: IO[bytes] = sys.stdin.buffer
            if self.source != "-":
                pipe = stack.enter_context(as_path(str(self.source)).open("rb"))
            copy = stack.enter_context(TemporaryFile())
            with progress.task("Megabytes received") as advance:
                while copy.tell() <= (most_bytes or copy.tell()) and (block := pipe.read(10**6)):
                    copy.write(block)
                    advance(1)
            copy.flush()
            yield replace(self, source=_Renamed(copy.fileno(), self.name), start=0)

    @cached_property
    def whole(self) -> Table:
        if not self.is_many:
            self._rewind()
            return open_table(self.source, self.options, self.like)
        return joined(list(self.batches()), self.name)

    def batches(self, label: str | None = None) -> Generator[Table]:
        """All with the columns of the first, in its order. With a label, progress is shown."""
        total = self.size.n_rows if label and not self.is_pipe else None
        self._rewind()
        first, done = None, 0
        with progress.task(label if total else label and f"{label} rows", total) as advance:
            for table in open_batches(self.source, self.options, like=self.like):
                first = first or (table.name, table.frame.columns)
                yield _aligned(table, *first)
                steps = min(table.frame.height, total - done) if total else table.frame.height
                advance(steps)
                done += steps

    def _rewind(self) -> None:
        if self.start is not None:
            self._rewound()

    def _rewound(self) -> IO[bytes]:
        file: Any = sys.stdin.buffer if self.source == "-" else self.source
        file.seek(self.start)
        return file


@dataclass(frozen=True)
class FilePartitions:
    """The batches of files, as the parts that a fit visits."""

    files: Files
    run: Runner = here

    def fold[Result: Mergeable](self, work: Work[Result], label: str) -> Result:
        frames = enumerate(table.frame for table in self.files.batches(label))
        if self.run is here:
            return reduce(merge, (work(number, as_cells(frame)) for number, frame in frames))
        results = self.run(partial(visit, work), ((None, job) for job in frames))
        return reduce(merge, (result for _, result in results))


class _Renamed(io.FileIO):
    """A temporary copy, under the name by which messages should call it."""

    def __init__(self, descriptor: int, name: str) -> None:
        super().__init__(descriptor, closefd=False)
        self.name = name


def _flows(mode: int) -> bool:
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def _size_at(path: Path) -> Size:
    try:
        with path.open("rb") as file:
            return _size(file, path)
    except OSError:
        return Size(0, None)


def _size(file: IO[bytes], path: Path | None = None) -> Size:
    start, head = file.tell(), file.read(_PEEKED_BYTES)
    n_bytes = file.seek(0, os.SEEK_END) - start
    if path and head.startswith(PARQUET_MAGIC):
        check_threads()
        try:
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            n_rows = scan.select(pl.len()).collect().item()
            schema = scan.collect_schema()
            unpacked = n_rows * len(schema) * _BYTES_PER_CELL
            if unpacked <= FITTED_WHOLE_BYTES:
                unpacked += (
                    scan.select(text_length(schema).sum()).collect(engine="streaming").item()
                )
            return Size(max(n_bytes, unpacked), n_rows)
        except pl.exceptions.PolarsError, pl.exceptions.PanicException:
            return Size(0, None)
    if head.startswith((b"\x1f\x8b", PARQUET_MAGIC)):
        return Size(n_bytes * _PACKING_RATIO, None)
    n_rows, *n_marks = (head.count(mark) * n_bytes // max(1, len(head)) for mark in b"\n,;\t|")
    return Size(max(n_bytes, (n_rows + max(n_marks)) * _BYTES_PER_CELL), n_rows or None)


def _aligned(table: Table, first_name: str, names: list[str]) -> Table:
    if table.frame.columns == names:
        return table
    if differing := set(table.frame.columns) ^ set(names):
        if table.name != first_name:
            raise OffkilterError(
                f"{table.name}: the column {min(differing)!r} is here or in {first_name}, but not "
                "in both. Give every file the same columns, or use them one at a time."
            )
        # Only JSON Lines can gain a column, and that should not end the watch of a process.
        warn(f"{table.name}: {min(differing)!r} is not in the first rows, so it is left out.")

    def as_written() -> pl.DataFrame:
        index = [name for name in table.as_written.columns if name not in table.frame.columns]
        return table.as_written[names + index]

    return replace(table, frame=table.frame[names], _written=as_written)
