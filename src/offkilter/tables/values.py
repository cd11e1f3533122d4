"""One column's cells as numbers or as levels.

Polars' expressions, which lie behind `.str`, `fill_null` and the like, hang in a forked process.
So nothing that reads a table in memory uses them.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from offkilter.arrays import Ints
from offkilter.tables.blanks import BLANK_PATTERN
from offkilter.tables.frames import as_text

BLANK = -1
_BLANK = re.compile(BLANK_PATTERN)
# 1:00:42, 04:50.2, and what pandas and Python write: 0 days 00:04:50 and 1 day, 2:03:04.
_DURATION = re.compile(
    r"(-)?(?:(\d{1,6}) days?,? \+?)?(?:(\d{1,9}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)", re.ASCII
)


def holds_numbers(column: np.ndarray | pl.Series) -> bool:
    return (
        isinstance(column, np.ndarray) or column.dtype.is_numeric() or column.dtype == pl.Duration
    )


def as_numbers(column: np.ndarray | pl.Series, blank_words: tuple[str, ...] = ()) -> np.ndarray:
    """NaN stands for a blank, and infinity for a cell that is not a number."""
    if isinstance(column, np.ndarray):
        return column
    if column.dtype == pl.Duration:
        return column.to_numpy() / np.timedelta64(1, "s")
    if column.dtype == pl.Time:
        return column.to_physical().to_numpy() / 1e9
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy()
    text, blanks = as_text(column), {word.lower() for word in blank_words}
    numbers = text.cast(pl.Float64, strict=False).to_numpy(writable=True)

    def read(spellings: list[str]) -> np.ndarray:
        bare = pl.Series(spellings, dtype=pl.String).cast(pl.Float64, strict=False)
        is_stray = [
            number is None and spelling.lower() not in blanks and not _BLANK.match(spelling)
            for number, spelling in zip(bare.to_list(), spellings, strict=True)
        ]
        return np.where(is_stray, np.inf, bare.to_numpy())

    unread = np.flatnonzero(np.isnan(numbers))
    n_plain = len(numbers) - len(unread)
    numbers[unread] = _by_spelling(text.gather(unread), read)
    strays = unread[np.isinf(numbers[unread])]
    if len(strays) > n_plain:  # among plain numbers, 12:30 is a slip
        numbers[strays] = _by_spelling(text.gather(strays), lambda cells: [*map(_seconds, cells)])
    return numbers


def _seconds(spelling: str) -> float:
    """Infinity for text that is no duration."""
    if not (found := _DURATION.fullmatch(spelling)):
        return np.inf
    minus, days, hours, minutes, seconds = found.groups()
    clock = 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))
    sign = -1 if minus else 1
    # In "-1 days +23:59:00" the sign belongs to the days alone.
    return round(sign * 86_400 * int(days) + clock if days else sign * clock, 6)


def _by_spelling(text: pl.Series, read: Callable[[list[str]], Any]) -> np.ndarray:
    """`read` gets each distinct cell once, without its padding, and "" for a blank."""
    spellings = text.drop_nulls().unique().to_list()
    values = np.asarray(read([*map(str.strip, spellings), ""]))
    return values[_places(text.cast(pl.Enum(spellings)))]


def _places(levels: pl.Series) -> Ints:
    places = levels.to_physical().to_numpy()
    return (np.nan_to_num(places, nan=BLANK) if levels.null_count() else places).astype(np.int32)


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

    def code(level: str) -> int:
        if not level:
            return BLANK
        return code_of[level] if level in code_of else _respelt(level, column, code_of)

    if len(text) < 1000:  # polars takes longer to plan than Python does to look
        return np.array([code((cell or "").strip()) for cell in text.to_list()], np.int32)
    known = text.cast(pl.Enum(list(code_of)), strict=False)
    if known.null_count() == text.null_count():
        return _places(known)
    return _by_spelling(text, lambda levels: np.array([*map(code, levels)], np.int32))


def _respelt(level: str, column: np.ndarray | pl.Series, code_of: dict[str, int]) -> int:
    """A table whose codes all look like numbers or truth values arrives typed, not as spelt."""
    if level.lower() in ("true", "false"):
        spellings = [level.lower(), level.title(), level.upper()]
    elif holds_numbers(column):
        spellings = [f"{level}{'' if '.' in level else '.'}{'0' * zeros}" for zeros in (1, 2, 3)]
        spellings += ["0" * zeros + level for zeros in range(1, 9)]
        spellings += {"0": ["false"], "1": ["true"]}.get(level, [])
    else:
        spellings = [level.removesuffix(".0")]
    return next((code_of[known] for known in spellings if known in code_of), len(code_of))
