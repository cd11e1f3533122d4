"""Numbers as people write them, respelled in the plain form that polars casts."""

import re
from itertools import islice

import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats.options import option

MAX_EXACT_DIGITS = 15

# 1,234 and 1.234: only the rest of the file can say whether the mark is decimal.
TWO_WAYS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_PLAIN = r"^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|(?i:inf|infinity))$"
_CODE = rf"^(0[0-9]+|[0-9]{{{MAX_EXACT_DIGITS + 1},}})$"
_CURRENCY = r"[$€£¥₩₹\\]"  # CP932 and CP949 keep the yen and won signs where ASCII has a backslash
# Letters straight after a whole number are more often a label (1st, 2B) than a unit.
_UNIT = (
    rf"^[+-]?({_CURRENCY}) ?[+-]?[0-9][0-9., ]*$"
    r"|^[+-]?[0-9][0-9., ]*?( ?(?:[%‰°$€£円元원]|°[CF]|[kmcμn][gmlLVAWs]|k?Hz|[hkM]?Pa|rpm|ppm))$"
    r"|^[+-]?[0-9][0-9., ]*?( [\p{L}°][\p{L}/23]{0,5})$"
    r"|^[+-]?[0-9]+[.,][0-9]+([\p{L}°][\p{L}/]{0,5})$"
)


def _spelling(decimal: str, group: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}([{group} '’][0-9]{{2,3}})*[{group} '’][0-9]{{3}}"
    if group == ".":  # lakhs are never grouped by points, but addresses such as 10.20.100 are
        grouped = grouped.replace("{2,3}", "{3}")
    return rf"^[+-]?(({grouped}|[0-9]+)([{decimal}][0-9]+)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?$"


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def has_unit(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_UNIT)


def unit_of(cells: pl.Series, *, is_known: bool) -> str | None:
    """The unit or currency sign that stands beside the numbers, if they share one.

    Where a column `is_known` to hold bare numbers, a cell such as "5 kg" is a stray among them.
    """
    groups = bare(cells).str.extract_groups(_UNIT).struct.unnest()
    units = groups.select(pl.coalesce(pl.all())).to_series().drop_nulls().str.strip_chars()
    if units.is_empty():
        return None
    unit = units.mode().sort()[0]
    count = (units == unit).sum()
    return unit if count > 0.8 * cells.count() and (count > 1 or not is_known) else None


def bare(cells: pl.Series, unit: str | None = None) -> pl.Series:
    """Cells without their unit, in ASCII digits, and with any minus sign in front."""
    text = pl.first().str.normalize("NFKC").str.replace(r"^[−–‐▲△] ?", "-")
    if unit:
        sign = pl.escape_regex(unit)
        text = text.str.replace(rf"^([+(-]?){sign} ?| ?{sign}$", "${1}")
    text = text.str.replace(r"^\(([0-9][0-9., ]*)\)$|^([0-9][0-9., ]*)-$", "-${1}${2}")
    return cells.to_frame().select(text).to_series()


def looks_like_number(cells: pl.Series) -> pl.Series:
    """Which `bare` cells are numbers under either decimal mark."""
    return cells.str.contains("|".join((_PLAIN, *_SPELLINGS.values())))


def _votes(cells: pl.Series) -> tuple[str, int]:
    """The mark that more cells call for, of those that read one way only, and how many do."""
    point, comma = (cells.str.contains(_SPELLINGS[mark]) for mark in ".,")
    for_point, for_comma = int((point & ~comma).sum()), int((comma & ~point).sum())
    return (".", for_point) if for_point >= for_comma else (",", for_comma)


def starts_with_decimals(cells: pl.Series, mark: str) -> bool:
    """Whether two of the first cells, which hold no other mark, show `mark` to be decimal."""
    start = cells.head(100).drop_nulls().to_list()
    showing = (cell for cell in start if mark in cell and not re.match(TWO_WAYS, cell))
    return len(list(islice(showing, 2))) == 2


def decimal_shown(cells: pl.Series) -> str | None:
    """The decimal mark of `bare` cells. A single cell may be a slip, and outvotes no others."""
    mark, votes = _votes(cells)
    return mark if votes > 1 or (votes and cells.str.contains(TWO_WAYS).sum() <= 1) else None


def likely_decimal(cells: pl.Series, separator: str | None) -> str | None:
    """The mark where no column shows it; None if it does not matter. Refuses a toss-up."""
    doubtful = cells.filter(cells.str.contains(TWO_WAYS))
    if doubtful.is_empty():
        return None
    mark, votes = _votes(cells)
    if separator == ",":
        return "."
    if votes or (separator != ";" and not doubtful.str.contains(",").any()):
        return mark
    cell = doubtful[0]
    raise OffkilterError(
        f"{cell!r} in column {cells.name!r} may be {cell.replace(',', '.')} or "
        f"{cell.replace(',', '').replace('.', '')}. Name the decimal mark: "
        f"pass {option('decimal', '.')} or {option('decimal', ',')}."
    )


def respell(cells: pl.Series, decimal: str) -> pl.Series:
    """`bare` cells in plain form, and null where they are no numbers."""
    text = pl.first()
    digits = text.str.replace_all(rf"[^0-9eE+\-{decimal}]", "").str.replace(",", ".", literal=True)
    plain = (
        pl.when(text.str.contains(_SPELLINGS[decimal]))
        .then(digits)
        .when(text.str.contains(_PLAIN))
        .then(text)
    )
    return cells.to_frame().select(plain).to_series()


def are_codes(plain: pl.Series) -> bool:
    """Whether these are whole numbers that would lose leading zeros or their last digits."""
    suspects = plain.filter(plain.str.starts_with("0") | (plain.str.len_bytes() > MAX_EXACT_DIGITS))
    return bool(suspects.str.contains(_CODE).any() and not plain.str.contains(r"[.eE-]").any())


def are_labels(cells: pl.Series) -> bool:
    """Whether text would change if taken for numbers: 1.1 beside 1.10, 7 beside 007, or 1E3."""
    cast = cells.cast(pl.Float64, strict=False)
    plain = cells.filter(cast.is_not_null())
    is_merged = cast.drop_nulls().n_unique() < plain.n_unique()
    return is_merged or are_codes(plain) or bool(plain.str.contains(r"^[0-9]+E[0-9]+$").any())


def has_long_digits(cast: pl.Series) -> bool:
    largest = cast.max()
    return isinstance(largest, int | float) and largest >= 10**MAX_EXACT_DIGITS


def to_numbers(plain: pl.Series) -> pl.Series | None:
    """Integers or floats, or None if some cell is not a plain number."""
    start = plain.head(100)
    for dtype in (pl.Int64, pl.Float64):
        if start.cast(dtype, strict=False).null_count() == start.null_count():
            numbers = plain.cast(dtype, strict=False)
            if numbers.null_count() == plain.null_count():
                return numbers
    return None
