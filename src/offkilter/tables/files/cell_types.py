"""Columns of text turned into numbers, dates or tidy text, by looking at every cell."""

from dataclasses import dataclass, field, replace

import polars as pl

from offkilter.tables.files import dates, numbers
from offkilter.tables.files.layout import Facts, Layout, name_key
from offkilter.tables.files.options import ReadOptions

PADDING = " \t\r\n\0\u00a0\u3000\u200b\ufeff"
# What programs write for a blank. "None", "-" and "?" may be real levels of a text column.
_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"]
_BLANK_VALUE = (
    r"(?i)^(|#?n[/.]?a\.?|<na>|-?nan|nat|null|\\n|none|nil|missing|n\.d\.|k\.a\.|\?+|\.+"
    r"|[-−–—―ー－]+|/+|欠測|欠損|なし|없음|无|缺失)$"
)
_TRUTHS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
_SAMPLE_SIZE = 1000


def looks_blank(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_BLANK_VALUE)


def looks_like_value(cells: pl.Series) -> pl.Series:
    """Which cells are a number or a date in any spelling."""
    return numbers.looks_like_number(numbers.bare(cells)) | dates.looks_like_date(cells)


@dataclass
class _Column:
    """A column whose kind is known, but whose reading may wait on what other columns show."""

    cells: pl.Series
    kind: str | None
    unit: str | None = None
    bare: pl.Series | None = None
    decimal: str | None = None
    readings: dict[str | None, pl.Series] = field(default_factory=dict)


def type_cells(
    frame: pl.DataFrame, layout: Layout, options: ReadOptions, like: Facts
) -> tuple[pl.DataFrame, Layout]:
    """The typed frame, and the layout with the spellings that were found."""
    columns = [_examine(cells, layout, options, like) for cells in frame]
    shown = [column.decimal for column in columns if column.decimal]
    decimal = options.decimal or max(shown, key=shown.count, default=None)
    if decimal is None and like.get("separator") == layout.separator:
        decimal = like.get("decimal")
    orders = [next(iter(column.readings)) for column in columns if len(column.readings) == 1]
    order = options.date_order or next(filter(None, orders), like.get("date_order"))

    typed = []
    for column in columns:
        cells = column.cells
        if column.bare is not None:
            mark = options.decimal or column.decimal or decimal
            mark = mark or numbers.customary_decimal(column.bare, layout.separator)
            cells = _read_numbers(column, column.bare, mark, options.missing)
        elif column.readings:
            cells, order = _read_dates(column, order)
        typed.append(_without_missing(cells, options.missing))
    return pl.DataFrame(typed), replace(
        layout,
        decimal=decimal,
        date_order=order,
        kinds={column.cells.name: column.kind for column in columns if column.kind},
        units={column.cells.name: column.unit for column in columns if column.unit},
    )


def _examine(cells: pl.Series, layout: Layout, options: ReadOptions, like: Facts) -> _Column:
    if cells.dtype.is_numeric():
        was_text = layout.separator is not None and cells.dtype.is_float()
        return _Column(cells, "number", decimal="." if was_text else None)
    if cells.dtype != pl.String:
        return _Column(cells, "date" if cells.dtype.is_temporal() else None)
    key = name_key(cells.name)
    kind, unit = like.get("kinds", {}).get(key), like.get("units", {}).get(key)
    if options.missing:
        cells = _blanked(cells, cells.str.strip_chars(PADDING).is_in(options.missing))
    if kind in (None, "number") and (plain := _plain_numbers(cells, options)) is not None:
        return plain

    cells = cells.str.strip_chars(PADDING)
    if kind in ("text", "code"):
        return _as_text(cells, kind)
    # A spread sample only rules kinds out, which spares long text columns the costly patterns.
    sample = cells.drop_nulls()
    sample = sample.sample(_SAMPLE_SIZE, seed=0) if len(sample) > _SAMPLE_SIZE else sample
    sample = sample.filter(~looks_blank(sample))
    unit = unit or numbers.unit_of(sample)
    if kind != "date" and (kind or _enough(numbers.looks_like_number(numbers.bare(sample, unit)))):
        values = _blanked(cells, looks_blank(cells))
        bare = numbers.bare(values, unit)
        if kind or numbers.looks_like_number(bare).sum() >= max(1, values.count() / 2):
            return _Column(values, "number", unit, bare, numbers.decimal_shown(bare))
    if kind or _enough(dates.looks_like_date(sample)):
        iso = dates.read_iso(cells)
        values = cells if iso is not None else _blanked(cells, looks_blank(cells))
        found = {None: iso} if iso is not None else dates.readings(values)
        if kind or next(iter(found.values())).count() >= max(1, values.count() / 2):
            return _Column(values, "date", readings=found)
    return _as_text(cells, None)


def _enough(matches: pl.Series) -> bool:
    return matches.sum() >= len(matches) / 4


def _plain_numbers(cells: pl.Series, options: ReadOptions) -> _Column | None:
    """The column, if a cast alone reads it beyond doubt."""
    if not cells.count() or (cast := numbers.to_numbers(cells)) is None:
        return None
    if cast.dtype.is_integer():
        return None if numbers.are_codes(cells) else _Column(cast, "number")
    if options.decimal != "," and numbers.decimal_shown(cells.head(100)) == ".":
        return _Column(cast, "number", decimal=".")
    return None


def _as_text(cells: pl.Series, kind: str | None) -> _Column:
    if kind is None:
        # Beside EU or JP, NA is North America or Namibia.
        has_codes = cells.str.contains(r"^([A-MO-Z][A-Z]|N[B-Z])$").any()
        kind = "code" if has_codes else "text"
    if cells.str.contains(r"[^\x00-\x7f]").any():
        cells = cells.str.normalize("NFC")
    blanks = [word for word in _BLANKS if (kind, word) != ("code", "NA")]
    if cells.is_in([*blanks, *_TRUTHS]).any():
        cells = cells.replace(dict.fromkeys(blanks) | _TRUTHS)
    return _Column(
        cells, None if looks_blank(cells.head(100)).all() and looks_blank(cells).all() else kind
    )


def _read_numbers(
    column: _Column, bare: pl.Series, decimal: str, missing: tuple[str, ...]
) -> pl.Series:
    plain = numbers.respell(bare, decimal)
    if column.unit == "%":  # as a spreadsheet stores it
        is_share = column.cells.str.contains("[%％]$") & ~plain.str.contains("[a-zA-Z]")
        plain = (
            (plain + "e-2")
            .cast(pl.Float64, strict=False)
            .cast(pl.String)
            .zip_with(is_share.fill_null(False), plain)
        )
    if not column.cells.count():
        return plain.cast(pl.Float64)
    is_missing = plain.cast(pl.Float64).is_in(_as_floats(missing))
    cells = _blanked(plain.fill_null(column.cells), is_missing)
    if numbers.are_codes(plain.drop_nulls()) or plain.count() < column.cells.count():
        return cells
    cast = numbers.to_numbers(cells)
    return cells if cast is None else cast


def _read_dates(column: _Column, order: str | None) -> tuple[pl.Series, str | None]:
    cells, found = column.cells, column.readings
    chosen = order if order in found else dates.choose_order(cells, found)
    read = found[chosen].alias(cells.name)
    if read.count() < cells.count():
        read = read.cast(pl.String).fill_null(cells)
    is_settled = chosen and sum(found[chosen].equals(other) for other in found.values()) == 1
    return read, order or (chosen if is_settled else None)


def _without_missing(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    if cells.dtype.is_float() and cells.is_nan().any():
        cells = cells.fill_nan(None)
    if missing and cells.dtype.is_numeric():
        marks = _as_floats(missing)
        if cells.dtype == pl.Float32:
            marks = pl.Series(marks, dtype=pl.Float32).to_list()
        cells = _blanked(cells, cells.cast(pl.Float64).is_in(marks))
    return cells


def _as_floats(words: tuple[str, ...]) -> list[float]:
    return pl.Series(words, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


def _blanked(cells: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return cells
    return pl.select(pl.when(~where.fill_null(False)).then(cells).alias(cells.name)).to_series()
