"""Totals and notes below a table."""

import re
from collections.abc import Sequence
from itertools import groupby

import polars as pl

from offkilter.tables.formats.cell_types import PADDING, looks_blank, looks_like_value

MAX_FOOTER_ROWS = 30
CONTEXT_ROWS = 100
SPECIFICATION = (
    r"nominal|target|[ul][sc]l|([+±-] ?|upper |lower )?tol(erance)?( ?[+±-])?|spec( min| max)?"
    r"|(upper|lower) (spec\w*|(spec\w* |control )?limit)|specification"
    r"|sollwert|nennma(ß|ss)|[ou][ts]g|(obere |untere )?toleranz"
    r"|(規格|规格|규격 ?)?(上限|下限|상한|하한)([値值값]|公差)?"
    r"|規格値?|公差|基準値|目標値|규격|기준값?"
)
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt(summe)?|somme|totale|totaal|suma|итого"
    r"|[総合小]? ?計|[总合小]计|[합총소]계)[ .:：]*",
    re.IGNORECASE,
)
# These may also be a name or a grade.
_STATISTIC = re.compile(
    r"(average|avg|mean|median|min(imum)?|max(imum)?|count|sd|std|(std?\.? ?|standard )dev(iation)?"
    r"|range|var(iance)?|sigma|3?σ|cv|x-?bar|[cp]p[klum]?|moyenne|promedio"
    r"|mittelwert|standardabweichung|stabw|spannweite|표준편차"
    rf"|{SPECIFICATION}"
    r"|平均[値值]?|最[大小][値值]?|標準偏差|标准差|평균|최[대소]값?)[ .:：]*",
    re.IGNORECASE,
)
_PROSE = re.compile(r"^[*#※(`<=-]|[:：。]|\w \w")
_END_MARKS = ("END", "EOF", "以上", "\x1a")


def count_footer(rows: Sequence[Sequence[object]]) -> int:
    """How many of the last rows are totals, notes or empty. A row in doubt is data.

    `rows` are the last rows of the table, with some data above any footer.
    """
    text = [["" if cell is None else str(cell).strip(PADDING) for cell in row] for row in rows]
    end = len(text)
    while end > max(1, len(text) - MAX_FOOTER_ROWS) and _is_footer(text[end - 1], text[: end - 1]):
        end -= 1
    starts = range(max(1, len(text) - MAX_FOOTER_ROWS), end - 2)
    return len(text) - next((at for at in starts if _opens_summary(text[:end], at)), end)


def _opens_summary(text: list[list[str]], start: int) -> bool:
    """Whether two statistics begin here, and no label like the data's follows: then rows with
    labels that we do not know are statistics too."""
    column = next((column for column, cell in enumerate(text[start]) if cell), 0)
    labels = [row[column] for row in text[start:] if any(row)]
    if len(labels) < 3 or not all(map(_STATISTIC.fullmatch, labels[:2])):
        return False
    earlier = {row[column] for row in text[:start] if any(row)}
    if len(set(labels) - earlier) < len(labels):  # a label that recurs is a level
        return False
    shapes = set(map(_shape, earlier))
    unknown = [_shape(label) for label in labels if not _STATISTIC.fullmatch(label)]
    return not any(shape in shapes or "9" in shape for shape in unknown)


def _is_footer(row: list[str], above: list[list[str]]) -> bool:
    filled = [column for column, cell in enumerate(row) if cell]
    if not filled:
        return True
    column, label = filled[0], row[filled[0]]
    is_total, is_statistic = _TOTAL.fullmatch(label), _STATISTIC.fullmatch(label)
    after_gap = not any(above[-1])
    is_short = len(filled) <= min(2, len(row) / 2) or (
        len(row) == 1 and (after_gap or label == "```")
    )
    if not (is_total or is_statistic or is_short):
        return False

    width = max(sum(map(bool, other)) for other in above)
    data = [other for other in above if 2 * sum(map(bool, other)) > width]
    earlier = [other[column] for other in data if other[column]]
    if label in earlier:
        return False
    summaries = [cell for cell in earlier if _TOTAL.fullmatch(cell) or _STATISTIC.fullmatch(cell)]
    is_alike = _shape(label) in (_shape(cell) for cell in earlier if cell not in summaries)
    if is_total or is_statistic:
        return bool(is_total) or after_gap or not is_alike or above[-1][column] in summaries

    # An ID with no values is a finding, so a note has to stand apart or read like one.
    first = min((next(at for at, cell in enumerate(other) if cell) for other in data), default=0)
    cells = pl.Series([label])
    if column > first or looks_like_value(cells)[0] or looks_blank(cells)[0]:
        return False
    if is_alike:
        return after_gap and not re.search(r"\d", label)
    return (
        bool(_PROSE.search(label))
        or (len(filled) == 1 and after_gap)
        or label.upper() in _END_MARKS
    )


def _shape(text: str) -> str:
    marks = ("9" if char.isdigit() else "a" if char.isalpha() else char for char in text)
    return "".join(mark for mark, _ in groupby(marks))
