"""Columns of text turned into numbers, dates or tidy text, by looking at every cell.

A column's kind is "number", "digits" (identifiers such as 007), "date", "time", "text" or
"code" (text in which NA is a level). It is None while the column holds only blanks.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from offkilter.tables.blanks import BLANK_PATTERN, BLANK_TEXT
from offkilter.tables.formats import dates, numbers
from offkilter.tables.formats.layout import Facts, Layout, name_key
from offkilter.tables.formats.options import DATE_ORDERS, ReadOptions

PADDING = " \t\r\n\0\u00a0\u3000\u200b\ufeff"
_IP_ADDRESS = r"^((1?\d?\d|2[0-5]\d)\.){3}(1?\d?\d|2[0-5]\d)$"
_TRUTHS = {
    **dict.fromkeys(["TRUE", "True", "WAHR", "VRAI"], "true"),
    **dict.fromkeys(["FALSE", "False", "FALSCH", "FAUX"], "false"),
}
_SAMPLE_SIZE = 1000
_LONG = 50_000
_NO_NUMBER = r"\d[-/:]\d|^\p{L}.*\d"


def looks_blank(cells: pl.Series) -> pl.Series:
    return cells.str.contains(BLANK_PATTERN)


def looks_like_value(cells: pl.Series) -> pl.Series:
    """Which cells are a number, with or without a unit, or a date."""
    bare = numbers.bare(cells)
    return numbers.looks_like_number(bare) | numbers.has_unit(bare) | dates.looks_like_date(cells)


@dataclass
class _Column:
    """A column whose kind is known, but whose reading may wait on what other columns show."""

    cells: pl.Series
    kind: str | None
    unit: str | None = None
    bare: pl.Series | None = None
    decimal: str | None = None
    casts: dict[str, pl.Series] = field(default_factory=dict)  # ready, if this is the decimal mark
    readings: dates.Readings = field(default_factory=dict)


def type_cells(
    frame: pl.DataFrame, layout: Layout, options: ReadOptions, like: Facts
) -> tuple[pl.DataFrame, Layout]:
    """The typed frame, and the layout with the spellings that were found."""
    examine = partial(_examine, layout=layout, options=options, like=like)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:  # polars gives a column one thread
        columns = list((pool.map if frame.height > _LONG else map)(examine, frame))
    shown = [column.decimal for column in columns if column.decimal]
    if not shown:  # the first cells did not tell, so look at all
        marks = (
            numbers.decimal_shown(column.bare) for column in columns if column.bare is not None
        )
        shown = list(filter(None, marks))
    decimal = options.decimal or max(shown, key=shown.count, default=None)
    if decimal is None and like.get("separator") == layout.separator:
        decimal = like.get("decimal")
    orders = [next(iter(column.readings)) for column in columns if len(column.readings) == 1]
    order = options.date_order or next(filter(None, orders), like.get("date_order"))

    typed = []
    for column in columns:
        cells = column.cells
        if column.bare is not None:
            decimal = decimal or numbers.likely_decimal(column.bare, layout.separator)
            cells = _read_numbers(column, column.bare, decimal or ".", options)
        elif column.readings:
            if options.date_order and column.kind == "date":
                column.readings = dates.readings(cells, [options.date_order])
            cells = dates.read(cells, column.readings, order, keep_offsets=options.keep_offsets)
        typed.append(_without_missing(cells, options.missing))
    return pl.DataFrame(typed), replace(
        layout,
        decimal=decimal,
        date_order=order,
        kinds={column.cells.name: column.kind for column in columns if column.kind},
        units={column.cells.name: column.unit for column in columns if column.unit},
    )


def _examine(cells: pl.Series, layout: Layout, options: ReadOptions, like: Facts) -> _Column:
    key = name_key(cells.name)
    kind, unit = like.get("kinds", {}).get(key), like.get("units", {}).get(key)
    column = None
    if cells.dtype.is_numeric():
        was_text = layout.separator is not None and cells.dtype.is_float()
        column = _Column(cells, "number", decimal="." if was_text else None)
    elif cells.dtype != pl.String:
        return _Column(cells, "date" if cells.dtype in (pl.Date, pl.Datetime) else None)
    else:
        if options.missing:
            cells = _blanked(cells, cells.str.strip_chars(PADDING).is_in(options.missing))
        stored = layout.stored.get(cells.name)
        if stored == "boolean":
            return _Column(cells == "TRUE", "text")
        if stored == "text" and kind != "number" and _are_numerals(cells, layout):
            return _Column(_tidy_text(cells.str.strip_chars(PADDING), "text"), "text")
        # In a long column, the first cells spare us the ways of reading that would fail.
        head = cells.drop_nulls().head(_SAMPLE_SIZE) if len(cells) > _LONG else None
        is_wordy = head is not None and head.str.contains(_NO_NUMBER).any()
        if is_wordy and kind in (None, "date") and (iso := dates.read_iso(cells)) is not None:
            return _Column(iso, "date")
        if kind in (None, "number", "date") and not is_wordy:
            column = _plain_numbers(cells)
    if column is None:
        return _spelled_values(cells.str.strip_chars(PADDING), kind, unit)
    cast = next(iter(column.casts.values()), column.cells)
    days = dates.from_day_numbers(cast, is_known=kind == "date")
    return column if days is None else _Column(days, "date")


def _are_numerals(cells: pl.Series, layout: Layout) -> bool:
    """Whether text that a typed file stores is plain numbers, and yet meant as text.

    A sheet often has numbers as text by accident, so there it takes 1.1 beside 1.10, or 1E3.
    """
    cells = _blanked(cells, cells.is_in(BLANK_TEXT)).drop_nulls()
    if cells.is_empty() or numbers.to_numbers(cells) is None:
        return False
    return layout.sheet is None or numbers.are_labels(cells)


def _plain_numbers(cells: pl.Series) -> _Column | None:
    """The column, if it needs no more than a cast, at a small part of the general cost."""
    mark, cast = ".", numbers.to_numbers(cells)
    if cast is None:
        cells = _blanked(cells, cells.is_in(BLANK_TEXT))
        if not cells.str.contains(".", literal=True).any():
            mark = ","
        cast = numbers.to_numbers(cells.str.replace(mark, ".", literal=True))
    if cast is None or not cast.count():
        return None
    if cast.dtype.is_integer():
        return None if numbers.are_codes(cells) else _Column(cast, "number")
    if numbers.has_long_digits(cast):
        return None
    shown = mark if numbers.starts_with_decimals(cells, mark) else None
    return _Column(cells, "number", bare=cells, decimal=shown, casts={mark: cast})


def _spelled_values(cells: pl.Series, kind: str | None, unit: str | None) -> _Column:
    """Numbers or dates if `kind` says so or half the cells are such, and text otherwise."""
    # The sample only rules kinds out, which spares long text columns the costly patterns.
    sample = cells.drop_nulls()
    sample = sample.sample(_SAMPLE_SIZE, seed=0) if len(sample) > _SAMPLE_SIZE else sample
    sample = sample.filter(~looks_blank(sample))

    def may_be(kinds: tuple[str, ...], matches: pl.Series) -> bool:
        return kind in kinds or (kind is None and matches.sum() >= len(matches) / 4)

    if kind in (None, "number") and dates.are_durations(cells, sample, is_known=kind == "number"):
        return _spelled_values(dates.as_seconds(cells), "number", "s")
    if kind is None and len(sample) and sample.str.contains(_IP_ADDRESS).all():
        kind = "text"
    unit = unit or numbers.unit_of(sample, is_known=kind == "number")
    if may_be(("number", "digits"), numbers.looks_like_number(numbers.bare(sample, unit))):
        values = _blanked(cells, looks_blank(cells))
        bare = numbers.bare(values, unit)
        if kind or numbers.looks_like_number(bare).sum() >= max(1, values.count() / 2):
            return _Column(values, kind or "number", unit, bare, numbers.decimal_shown(bare))
    if may_be(("date", "time"), dates.looks_like_date(sample)):
        if kind != "time" and (iso := dates.read_iso(cells)) is not None:
            return _Column(iso, "date")
        values = _blanked(cells, looks_blank(cells))
        found = dates.readings(values, () if kind == "time" else DATE_ORDERS)
        best = next(iter(found.values()))
        if kind or best.count() >= max(1, values.count() / 2):
            return _Column(values, "time" if best.dtype == pl.Time else "date", readings=found)
    if kind is None and len(sample):
        # Beside EU or JP, NA is North America or Namibia.
        kind = "code" if sample.str.contains(r"^[A-Z]{2}$").any() else "text"
    return _Column(_tidy_text(cells, kind), kind)


def _tidy_text(cells: pl.Series, kind: str | None) -> pl.Series:
    if cells.str.len_chars().sum() < cells.str.len_bytes().sum():
        cells = cells.str.normalize("NFC")
    blanks = [word for word in BLANK_TEXT if (kind, word) != ("code", "NA")]
    if cells.is_in([*blanks, *_TRUTHS]).any():
        cells = cells.replace(dict.fromkeys(blanks) | _TRUTHS)
    return cells


def _read_numbers(
    column: _Column, bare: pl.Series, usual_mark: str, options: ReadOptions
) -> pl.Series:
    """Numbers, or text if that would lose a stray cell or an identifier's digits."""
    mark = options.decimal or column.decimal or usual_mark
    if mark in column.casts:
        return column.casts[mark]
    plain = numbers.respell(bare, options.decimal or numbers.decimal_shown(bare) or mark)
    if column.unit == "%":  # as a spreadsheet stores it
        shares = (plain + "e-2").cast(pl.Float64, strict=False).cast(pl.String)
        plain = shares.zip_with(column.cells.str.contains("[%％]$").fill_null(False), plain)
    is_missing = plain.cast(pl.Float64).is_in(_floats(options.missing))
    cells = _blanked(plain.fill_null(column.cells), is_missing)
    if numbers.are_codes(plain):
        column.kind = "digits"
    if column.kind == "digits" or plain.count() < column.cells.count():
        return cells
    cast = numbers.to_numbers(cells) if cells.count() else cells.cast(pl.Float64)
    return cells if cast is None else cast


def _without_missing(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    if cells.dtype.is_float() and math.isnan(cells.sum()):
        cells = cells.fill_nan(None)
    if missing and cells.dtype.is_numeric():
        dtype = cells.dtype if cells.dtype.is_float() else pl.Float64
        marks = pl.Series(_floats(missing), dtype=dtype)
        cells = _blanked(cells, cells.cast(dtype).is_in(marks.implode()))
    return cells


def _floats(words: tuple[str, ...]) -> list[float]:
    return pl.Series(words, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


def _blanked(cells: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return cells
    return pl.select(pl.when(~where.fill_null(False)).then(cells).alias(cells.name)).to_series()
