"""The cells of an input as a result file takes them, so that no value or type changes."""

import polars as pl

from offkilter.tables.formats import dates, numbers
from offkilter.tables.formats.layout import Layout

_AS_A_SHEET_SHOWS = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,25})?([eE][+-][0-9]{1,2})?$"


def carried(typed: pl.DataFrame, written: pl.DataFrame, layout: Layout, to: str) -> pl.DataFrame:
    """`to` is a format as `format_of` names it."""
    if to in ("csv", "tsv"):
        return written
    if layout.header_row is None:  # Parquet and JSON Lines state every type
        return written.cast({pl.String: pl.Categorical}) if to == "xlsx" else written
    carry = _for_a_sheet if to == "xlsx" else _for_records
    return pl.DataFrame([carry(_in_utc(cells), written[cells.name], layout) for cells in typed])


def _in_utc(cells: pl.Series) -> pl.Series:
    times = dates.with_kept_offsets(cells)
    return cells if times is None else times[0]


def _for_records(typed: pl.Series, written: pl.Series, layout: Layout) -> pl.Series:
    """A cell that was read as blank, such as -999 or NA, gets its value back if its type allows."""
    stored = layout.stored.get(typed.name)
    if stored == "text":
        return written
    if stored == "duration" and typed.dtype.is_numeric():
        return (typed * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    if typed.has_nulls() and (typed.dtype.is_numeric() or typed.dtype == pl.String):
        return typed.fill_null(written.cast(typed.dtype, strict=False))
    return typed


def _for_a_sheet(typed: pl.Series, written: pl.Series, layout: Layout) -> pl.Series:
    """The sheet's writer stores text as a value that looks the same, and levels as text."""
    kind = layout.kinds.get(typed.name)
    if layout.sheet is not None:
        stored = layout.stored.get(typed.name)
        if stored == "duration" and kind == "number":
            return _for_records(typed, written, layout)
        return written.cast(pl.Categorical) if stored == "text" else written
    if kind == "number":
        is_kept = written.str.contains(_AS_A_SHEET_SHOWS) & (layout.decimal != ",")
        is_kept |= numbers.has_unit(written) | written.str.contains(":")
        return written.zip_with(is_kept, typed.cast(pl.String)).fill_null(written)
    if kind in ("date", "time"):  # a sheet has no place for an offset
        has_offset = getattr(typed.dtype, "time_zone", None)
        return written if has_offset else dates.spelled(typed).fill_null(written)
    return written if written.is_in(["TRUE", "FALSE"]).all() else written.cast(pl.Categorical)
