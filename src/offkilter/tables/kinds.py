"""Deciding what each column is. Setting aside a measurement is worse than keeping an ID."""

from dataclasses import replace
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.errors import OffkilterError
from offkilter.native.matrices import LARGEST_NUMBER
from offkilter.stats.rounding import is_float_noise, plainest
from offkilter.tables import code_kinds, names, time_kinds
from offkilter.tables.column import Column
from offkilter.tables.values import as_numbers, count_levels, holds_numbers

MAX_LEVELS = 100_000
DRAWN_ROWS = 4000
_FIRST_ROWS = 2000

# A few rows can rise in even steps, or all differ, by chance.
_ROWS_TO_TELL = 8
_FEWEST_VALUES = 10
ONLY_RISES = "it only rises, so if it is a counter or a time, later rows will all be flagged"
_TIME_NOTE = "it holds dates or times"
_LOT_NOTE = "it holds lot numbers, and later lots will have new ones"


class Whole(NamedTuple):
    """What a sample of a column cannot show, for a table that is read in parts."""

    head: pl.Series  # the first rows
    steps: np.ndarray  # a sample of those between neighbouring numbers, and the extreme ones
    counts: dict[str, int] | None  # of each level; None if there are too many, or uncounted
    is_counted: bool


def infer_column(
    name: str, cells: np.ndarray | pl.Series, named: bool, whole: Whole | None = None
) -> Column:
    """`named` is false in a plain array, which offers less evidence than a frame."""
    if holds_numbers(cells):
        return _infer_from_numbers(name, cells, named, whole)
    assert isinstance(cells, pl.Series)
    if cells.dtype == pl.Time and named:
        return _infer_from_clock(name, cells, whole)
    if cells.dtype.is_temporal():
        return Column.set_aside(name, "time", _TIME_NOTE)
    if cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return category_column(name, cells)
    return _infer_from_text(name, cells, named, whole)


def plain_measurements(matrix: np.ndarray) -> np.ndarray:
    """Columns whose first rows already show that they are neither constant nor counters."""
    head = matrix[:_ROWS_TO_TELL].astype(float)
    if len(head) < 3:
        return np.zeros(matrix.shape[1], bool)
    with np.errstate(all="ignore"):
        steps = head[1:] - head[:-1]
        size = abs(head).max(axis=0)
        noise = 1e-6 * size + 1e-10
        return (steps.min(axis=0) < -noise) & (steps.max(axis=0) > noise) & (size < 1e9)


def number_column(name: str, numbers: np.ndarray) -> Column:
    for part in (numbers[:_ROWS_TO_TELL], numbers):
        values = _readable(part)
        low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        if low < high and not is_float_noise(low, high):
            return Column(name, "number")
    if not len(values):
        return Column.set_aside(
            name, "empty", "it has no numbers" if np.isinf(numbers).any() else "it has no values"
        )
    value = low if low == high else plainest(low, high)
    tolerance = max(16 * (high - low), 1e-12 * abs(value)) if low < high else 0.0
    return Column(
        name, "number", note=f"it is always {value:.12g}", value=value, tolerance=tolerance
    )


def unless_sparse(column: Column, n_values: int, n_rows: int) -> Column:
    """A few numbers in an otherwise blank column show neither a constant nor a spread."""
    if 0 < n_values < min(_FEWEST_VALUES, n_rows / 4):
        return Column.set_aside(column.name, "empty", "it has too few values")
    return column


def category_column(name: str, cells: np.ndarray | pl.Series) -> Column:
    return with_levels(name, tuple(count_levels(cells)))


def with_levels(name: str, levels: tuple[str, ...]) -> Column:
    if len(levels) > MAX_LEVELS:
        raise OffkilterError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            f"Group its levels, or leave it out with ignore=[{name!r}] (--ignore)."
        )
    if not levels:
        return Column.set_aside(name, "empty", "it has no values")
    if len(levels) == 1:
        return Column(name, "category", note=f"it is always {levels[0]!r}", levels=levels)
    return Column(name, "category", levels=levels)


def _readable(numbers: np.ndarray) -> np.ndarray:
    values = numbers.astype(float)
    return values[abs(values) < LARGEST_NUMBER]


def _head(cells: np.ndarray | pl.Series, rest: Whole | None) -> np.ndarray | pl.Series:
    return (rest.head if rest else cells)[:_FIRST_ROWS]


@lru_cache(maxsize=1)
def _drawn(n_rows: int) -> Ints:
    """Rows drawn as from a table in parts. Evenly spread ones could fall in step with a cycle."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, DRAWN_ROWS), replace=False))


def _infer_from_numbers(
    name: str,
    cells: np.ndarray | pl.Series,
    named: bool,
    rest: Whole | None,
    is_lettered: bool = False,
) -> Column:
    numbers = as_numbers(cells)
    column, label = number_column(name, numbers), names.spaced(name) if named else ""
    # Evenly spread rows are enough to judge by names; steps need neighbouring rows.
    spread = _readable(numbers[:: max(1, len(numbers) // 2000)])
    if len(spread) < _FEWEST_VALUES:
        column = unless_sparse(column, len(_readable(numbers)), len(numbers))
    if not column.watched or len(numbers) < _ROWS_TO_TELL:
        return column
    whole = bool(len(spread) and (spread == np.round(spread)).all())
    if whole and names.LOT.match(label):
        return Column.set_aside(name, "identifier", _LOT_NOTE)
    if whole and names.hint(label) == names.Hint("event", says_code=True):
        return Column.set_aside(name, "identifier", code_kinds.ID_NOTE)
    head = _readable(as_numbers(_head(numbers, rest)))
    if named and time_kinds.are_stamps(label, spread, head):
        return Column.set_aside(name, "time", _TIME_NOTE)
    if column.is_constant:
        return column
    if named and whole and code_kinds.may_be_codes(label, spread, is_lettered):
        drawn = _readable(numbers[_drawn(len(numbers))])
        if _has_digits(cells, drawn) and code_kinds.are_codes(label, drawn, head, is_lettered):
            return _infer_from_codes(name, label, cells, rest, *_counted(cells, rest))
    steps = np.diff(head)
    if len(steps) < _ROWS_TO_TELL - 1:
        return column
    if whole and names.COUNTER.search(label) and np.mean(steps == 1) >= 0.5:
        return Column.set_aside(name, "identifier", "it is a running number")
    if not ((steps >= 0).all() or (steps <= 0).all()):
        return column
    steps = rest.steps if rest else np.diff(_readable(numbers))
    return _infer_from_steps(column, label, steps, whole and named, spread.min(initial=np.inf))


def _infer_from_steps(
    column: Column, label: str, steps: Floats, whole: bool, least: float
) -> Column:
    """For a column that starts out moving in one direction only."""
    rising, usual = bool((steps >= 0).all()), np.median(steps)
    # Sorted by a duration such as "cycle time", a table also rises, but neither steadily nor
    # from anywhere near the seconds since 1970.
    steady = usual > 0 and np.mean(abs(steps - usual) <= 0.2 * usual) >= 0.7
    if rising and (
        names.ONLY_TIME.match(label) or (names.TIME.search(label) and (steady or least > 1e7))
    ):
        return Column.set_aside(
            column.name, "time", "its name is that of a time, and it only rises"
        )
    even = np.mean(abs(steps - usual) <= 1e-6 * abs(usual)) if usual else 0.0
    counts = bool(even >= 0.8 and (steps * usual > 0).all())
    # Whole measurements rise by large steps when sorted, and lot numbers by small ones.
    counts |= rising and bool(names.COUNTER.search(label)) and float(np.mean(steps)) <= 20
    if even == 1 or (whole and counts):
        return Column.set_aside(column.name, "identifier", "it is a running number")
    if rising and label and np.count_nonzero(steps) >= 2 * _ROWS_TO_TELL:
        return replace(column, note=ONLY_RISES)
    return column


def _has_digits(cells: np.ndarray | pl.Series, values: Floats) -> bool:
    """Durations have none to make a code of, and a huge float is whole only for want of bits."""
    series = pl.Series(cells[:1])
    is_exact = series.dtype.is_integer() or bool(values.max(initial=0) < 1e15)
    return is_exact and not series.dtype.is_temporal()


def _infer_from_clock(name: str, cells: pl.Series, rest: Whole | None) -> Column:
    """For cells such as 1:23:45, which may be times of day or lengths of time."""
    drawn, head = (as_numbers(each) for each in (cells[_drawn(len(cells))], _head(cells, rest)))
    if time_kinds.are_durations(names.spaced(name), _readable(drawn), _readable(head)):
        column = _infer_from_numbers(name, cells, False, rest)
        if column.type != "identifier":  # even steps are a clock's
            return column
    return Column.set_aside(name, "time", _TIME_NOTE)


def _n_distinct(cells: np.ndarray | pl.Series) -> int:
    if isinstance(cells, pl.Series) and cells.dtype == pl.String:
        return cells.n_unique()
    return len(np.unique(cells))  # on numbers, polars would hang in a forked process


def _counted(cells: np.ndarray | pl.Series, rest: Whole | None) -> tuple[dict[str, int], bool]:
    """The count of each level, and whether there are too many, in which case some are left out."""
    if rest:
        return rest.counts or count_levels(cells), rest.is_counted and rest.counts is None
    if len(cells) > MAX_LEVELS and _n_distinct(cells) > MAX_LEVELS:
        return count_levels(cells[_drawn(len(cells))]), True  # counting IDs would be slow
    return count_levels(cells), False


def _infer_from_text(name: str, cells: pl.Series, named: bool, rest: Whole | None) -> Column:
    counts, too_many = _counted(cells, rest)
    if not counts:
        return with_levels(name, ())
    filled, label = sum(counts.values()), names.spaced(name)
    # polars is slow to start, and most levels are plain words.
    if any(map(names.NUMBER_START.match, counts)):
        if column := _infer_from_numerals(name, cells, named, rest, counts):
            return column
        if sum(n for level, n in counts.items() if names.TIME_TEXT.match(level)) >= 0.9 * filled:
            return Column.set_aside(name, "time", _TIME_NOTE)
    if names.LOT.match(label) and all(map(names.DIGIT.search, counts)):
        return Column.set_aside(name, "identifier", _LOT_NOTE)
    return _infer_from_codes(name, label if named else None, cells, rest, counts, too_many)


def _infer_from_codes(
    name: str,
    label: str | None,
    cells: np.ndarray | pl.Series,
    rest: Whole | None,
    counts: dict[str, int],
    too_many: bool,
) -> Column:
    """For text, and digits that are no measurements. `label` is None in a plain array."""
    if rest and not rest.is_counted:
        return with_levels(name, tuple(counts))  # which has the survey count them, and ask again
    why = code_kinds.why_identifier(label, counts, _head(cells, rest))
    if why or too_many:
        return Column.set_aside(name, "identifier", why or "it has too many different values")
    return with_levels(name, tuple(counts))


def _infer_from_numerals(
    name: str, cells: pl.Series, named: bool, rest: Whole | None, counts: dict[str, int]
) -> Column | None:
    """For text that mostly reads as numbers or as durations. None for any other."""
    levels, weights = list(counts), np.array(list(counts.values()))
    numbers = as_numbers(pl.Series(levels))
    is_clock = np.isfinite(numbers) & [":" in level for level in levels]
    are_clocks = weights[is_clock].sum() > weights[np.isfinite(numbers)].sum() / 2
    if (words := _words_among_numbers(levels, numbers, weights)) is None:
        return None
    if are_clocks:
        if not (named and time_kinds.may_be_durations(names.spaced(name), levels)):
            return None
        column = _infer_from_clock(name, cells, rest)
    elif any(map(names.CODE_TEXT.match, compress(levels, ~is_clock))):
        return None
    else:
        column = _infer_from_numbers(name, cells, named, rest, code_kinds.are_lettered(counts))
    if not (words and column.watched and column.type == "number"):
        return column
    note = f"{', '.join(map(repr, words[:3]))} is so usual in it that it counts as blank"
    return replace(column, note=note, blank_words=words)


def _words_among_numbers(
    levels: list[str], numbers: Floats, weights: np.ndarray
) -> tuple[str, ...] | None:
    """The usual words of a number column, such as "<0.01"; None if it is no number column."""
    is_number, is_word = np.isfinite(numbers), np.isinf(numbers)
    usual = is_word & (weights >= max(3, 0.02 * weights.sum()))
    # A few whole numbers beside usual words are grades or codes.
    measured = is_number.sum() >= 10 or (numbers[is_number] % 1 != 0).sum() >= 3
    n_numbers, n_stray = weights[is_number].sum(), weights[is_word & ~(usual & measured)].sum()
    # One stray cell is enough of a minority in any but the shortest column.
    if n_numbers < 3 or n_stray > max(1, 0.2 * (n_numbers + n_stray)):
        return None
    return tuple(compress(levels, usual))
