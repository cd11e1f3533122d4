"""Totals and notes below a table."""

import re
from collections.abc import Sequence
from itertools import groupby

import polars as pl

from offkilter.tables.files.cell_types import PADDING, looks_blank, looks_like_value

MAX_FOOTER_ROWS = 30
CONTEXT_ROWS = 100
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|count|st(d|d?\.? ?dev)"
    r"|summe|gesamt(summe)?|mittelwert|moyenne|somme|totale|totaal|suma|promedio|итого"
    r"|[総合小]? ?計|平均[値值]?|最[大小][値值]?|標準偏差|[总合小]计|[합총소]계|평균)[ .:：]*",
    re.IGNORECASE,
)


def count_footer(rows: Sequence[Sequence[object]]) -> int:
    """How many of the last rows are totals, notes or empty. A row in doubt is data.

    `rows` are the last rows of the table, with some data above any footer.
    """
    text = [["" if cell is None else str(cell).strip(PADDING) for cell in row] for row in rows]
    end = len(text)
    while end > max(1, len(text) - MAX_FOOTER_ROWS) and _is_footer(text[end - 1], text[: end - 1]):
        end -= 1
    return len(text) - end


def _is_footer(row: list[str], above: list[list[str]]) -> bool:
    filled = [column for column, cell in enumerate(row) if cell]
    if not filled:
        return True
    column, label = filled[0], row[filled[0]]
    is_summary = bool(_SUMMARY.fullmatch(label))
    after_gap = not any(above[-1])
    if not is_summary and len(filled) > min(2, len(row) / 2) and not (len(row) == 1 and after_gap):
        return False
    width = max(sum(map(bool, other)) for other in above)
    data = [other for other in above if 2 * sum(map(bool, other)) > width]
    earlier = [other[column] for other in data if other[column]]
    if is_summary:
        return label not in earlier
    first = min((next(at for at, cell in enumerate(other) if cell) for other in data), default=0)
    cells = pl.Series([label])
    if column > first or looks_like_value(cells)[0] or looks_blank(cells)[0]:
        return False
    # An ID with no values is a finding, so a note has to read like one.
    is_prose = bool(re.search(r"^[*#※(`<=-]|[:：。]|\w \w", label))
    if _shape(label) in map(_shape, earlier):
        return after_gap and label not in earlier and not re.search(r"\d", label)
    return is_prose or (
        len(filled) == 1 and (after_gap or label.upper() in ("END", "EOF", "以上", "\x1a"))
    )


def _shape(text: str) -> str:
    marks = ("9" if char.isdigit() else "a" if char.isalpha() else char for char in text)
    return "".join(mark for mark, _ in groupby(marks))
