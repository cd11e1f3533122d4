"""One column's cells as numbers or as levels."""

import numpy as np
import polars as pl

from offkilter.arrays import Ints
from offkilter.tables.frames import as_text

BLANK = -1
_BLANK_WORDS = ["", "-", "?", "#n/a", "n/a", "na", "nan", "none", "null"]


def holds_numbers(column: np.ndarray | pl.Series) -> bool:
    return (
        isinstance(column, np.ndarray) or column.dtype.is_numeric() or column.dtype == pl.Duration
    )


def as_numbers(column: np.ndarray | pl.Series, blank_words: tuple[str, ...] = ()) -> np.ndarray:
    """NaN stands for a blank, and infinity for a cell that is not a number."""
    if isinstance(column, np.ndarray):
        return column
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().to_numpy() / 1e6
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy()
    text = as_text(column).str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False)
    unread = (numbers.is_null() & text.is_not_null()).arg_true()
    blanks = [*_BLANK_WORDS, *(word.lower() for word in blank_words)]
    stray = unread.filter(~text.gather(unread).str.to_lowercase().is_in(blanks))
    return numbers.scatter(stray, np.inf).to_numpy()


def count_levels(column: np.ndarray | pl.Series) -> dict[str, int]:
    """How often each level occurs, commonest first. Padding is no part of a level."""
    counts: dict[str, int] = {}
    for spelling, count in as_text(column).rename("level").value_counts().iter_rows():
        if spelling is not None and (level := spelling.strip()):
            counts[level] = counts.get(level, 0) + count
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def as_codes(column: np.ndarray | pl.Series, code_of: dict[str, int]) -> Ints:
    """Each cell's place among the levels: BLANK for a blank, len(code_of) for an unseen level."""
    text = as_text(column)

    def code(spelling: str | None) -> int:
        level = (spelling or "").strip()
        if not level:
            return BLANK
        return code_of[level] if level in code_of else _respelt(level, column, code_of)

    if len(text) < 1000:  # polars takes longer to plan than Python does to look
        return np.array([code(spelling) for spelling in text.to_list()], np.int32)
    known = text.cast(pl.Enum(list(code_of)), strict=False)
    if known.null_count() == text.null_count():
        return known.to_physical().cast(pl.Int32).fill_null(BLANK).to_numpy()
    spellings = text.drop_nulls().unique()
    codes = pl.Series([code(spelling) for spelling in spellings.to_list()], dtype=pl.Int32)
    return text.replace_strict(spellings, codes, default=BLANK, return_dtype=pl.Int32).to_numpy()


def _respelt(level: str, column: np.ndarray | pl.Series, code_of: dict[str, int]) -> int:
    """A table whose codes all look like numbers or truth values arrives typed, not as spelt."""
    if level.lower() in ("true", "false"):
        spellings = [level.lower(), level.title(), level.upper()]
    elif holds_numbers(column):
        spellings = [f"{level}{'' if '.' in level else '.'}{'0' * zeros}" for zeros in (1, 2, 3)]
        spellings += ["0" * zeros + level for zeros in range(1, 9)]
        spellings += {"0": ["false"], "1": ["true"]}.get(level, [])
    else:
        spellings = []
    return next((code_of[known] for known in spellings if known in code_of), len(code_of))
