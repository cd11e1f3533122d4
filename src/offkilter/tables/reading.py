"""Read CSV, TSV, Excel, Parquet and JSON Lines files as people save them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats.added_columns import ORIGIN
from offkilter.tables.formats.delimited import read_delimited
from offkilter.tables.formats.forking import check_threads
from offkilter.tables.formats.layout import Facts, Layout, name_key
from offkilter.tables.formats.options import ReadOptions, option
from offkilter.tables.formats.raw_rows import RawRows
from offkilter.tables.formats.records import PARQUET_MAGIC, read_json_lines, read_parquet
from offkilter.tables.formats.sources import Opened, Source, expand, name_of, name_within, opened
from offkilter.tables.formats.tidying import Table, merge_facts, tidy
from offkilter.tables.formats.workbook import XLS_MAGIC, ZIP_MAGIC, read_workbook

__all__ = [
    "Layout",
    "ReadOptions",
    "Source",
    "Table",
    "expand",
    "name_key",
    "open_batches",
    "open_table",
    "read_table",
]


def read_table(source: Source, **options: Any) -> pl.DataFrame:
    r"""Read a CSV, TSV, Excel, Parquet or JSON Lines file as a polars frame.

    The format, encoding, separator, decimal mark and header row are found from the content.

    Parameters
    ----------
    source : a path, "-" for standard input, or a file object in binary mode. It may be gzipped.
    **options : keywords of `ReadOptions`, each of which overrides a guess: `sheet`, `encoding`,
        `separator`, `decimal`, `date_order`, `header_row`, `footer_rows`, `missing`, `columns`
        and `ignore`. Times with an offset become UTC, unless `keep_offsets` is true.

    Example
    -------
    >>> import io
    >>> import offkilter as ok
    >>> saved = io.BytesIO(b"Line 3\n\nlot;mass\n007;1.234,5\n008;void\n")
    >>> ok.read_table(saved, missing="void").rows()
    [('007', 1234.5), ('008', None)]
    """
    return open_table(source, ReadOptions(**options)).frame


def open_table(
    source: Source, options: ReadOptions | None = None, like: Facts | None = None
) -> Table:
    r"""Read a whole table, keeping its cells as written and the record of how it was read.

    Parameters
    ----------
    source : a path, "-" for standard input, or a file object in binary mode.
    options : what to take in place of the guesses.
    like : `layout.facts()` of an earlier file. It settles what this file leaves in doubt.

    Example
    -------
    >>> import io
    >>> from offkilter.tables.reading import open_table
    >>> training = open_table(io.BytesIO(b"x;y\n0,50;1\n"))
    >>> open_table(io.BytesIO(b"x;y\n1,234;2\n"), like=training.layout.facts()).frame.rows()
    [(1.234, 2)]
    """
    tables = list(_tables(source, options or ReadOptions(), like or {}, whole=True))
    if not tables:
        raise _no_rows(source)
    return tables[0]


def open_batches(
    source: Source,
    options: ReadOptions | None = None,
    rows_per_batch: int = 100_000,
    like: Facts | None = None,
) -> Iterator[Table]:
    r"""Read a table in parts, in bounded memory. Each part is read like those before it.

    Parameters
    ----------
    source : a file, a folder, a glob pattern, or a pipe, which gives its rows as they arrive.
    options : what to take in place of the guesses.
    rows_per_batch : the most rows in a part.
    like : `layout.facts()` of an earlier file. It settles what these files leave in doubt.

    Example
    -------
    >>> import io
    >>> from offkilter.tables.reading import open_batches
    >>> saved = io.BytesIO(b"x,y\n1,2\n3,4\n5,6\n")
    >>> [batch.frame.height for batch in open_batches(saved, rows_per_batch=2)]
    [2, 1]
    """
    if rows_per_batch < 1:
        raise OffkilterError(f"rows_per_batch is {rows_per_batch}; give 1 or more.")
    facts, is_empty = like or {}, True
    for file in expand(source):
        tables = _tables(file, options or ReadOptions(), facts, whole=False)
        for table in tables if file is source else _traced(tables, name_within(source, file)):
            facts, is_empty = merge_facts(facts, table.layout), False
            for start in range(0, table.frame.height, rows_per_batch):
                yield table.slice(start, rows_per_batch)
    if is_empty:
        raise _no_rows(source)


def _traced(tables: Iterator[Table], file: str) -> Iterator[Table]:
    first = 1
    for table in tables:
        rows = pl.int_range(first, first + table.frame.height, eager=True)
        files = pl.repeat(file, len(rows), eager=True)
        yield replace(table, origins=pl.DataFrame(dict(zip(ORIGIN, (files, rows), strict=True))))
        first += len(rows)


def _tables(source: Source, options: ReadOptions, like: Facts, whole: bool) -> Iterator[Table]:
    check_threads()
    with opened(source, whole=whole) as file:
        yield from tidy(_cells(file, options, like, whole), name_of(source), options, like)


def _cells(file: Opened, options: ReadOptions, like: Facts, whole: bool) -> Iterator[RawRows]:
    """Content decides the format, since names lie and pipes have none."""
    start = file.stream.peek(64)[:4096]
    if start.startswith(ZIP_MAGIC) and start[30:].startswith(b"offkilter-model"):
        raise OffkilterError("it is a saved model, not a table. Use: offkilter check MODEL TABLE.")
    if start.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return iter([read_workbook(file.stream.read(), options, like)])
    if start.startswith(PARQUET_MAGIC) and not start[4:5].decode("latin-1").isprintable():
        return read_parquet(file, whole)
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if re.match(rb'(.*\}\r?\n)?\{\s*"', text):  # a pipe may be joined in the middle of a line
        return read_json_lines(file, options, whole)
    if re.match(
        rb"(?i)\[\s*\{|<(\?xml|!doctype|html|table)|%PDF|BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd|\x93NUMPY",
        text,
    ):
        raise OffkilterError(
            "its format is not one that is read. Save it as CSV, xlsx, Parquet or JSON Lines."
        )
    return read_delimited(file, options, like, whole)


def _no_rows(source: Source) -> OffkilterError:
    return OffkilterError(
        f"{name_of(source)}: it has no rows of data. If its one row is data and not column "
        f"names, pass {option('header_row', 0)}."
    )
