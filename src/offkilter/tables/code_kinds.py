"""Telling digit codes from measurements, and identifiers from categories."""

import re
from itertools import groupby

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.tables import names
from offkilter.tables.frames import as_text
from offkilter.tables.readings import look_measured, rising_share

_FEW = 8
_MANY_LEVELS = 20
_LETTERED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{4,}")
_DIGITS = re.compile(r"\d{1,15}")


def are_lettered(counts: dict[str, int]) -> bool:
    """Whether a column of digits has cells such as 85123A or 1xx19, more than a slip or two."""
    found = [n for level, n in counts.items() if not level.isdigit() and _LETTERED.fullmatch(level)]
    return len(found) >= 3 and sum(found) >= 0.01 * sum(counts.values())


def are_codes(label: str, values: Floats, head: Floats, is_lettered: bool) -> bool:
    """Whether whole numbers are labels. The less the name says, the more the values must show.

    `values` are a sample of the column, and `head` its first rows.
    """
    hint = names.hint(label)
    if hint.says_code and hint.of:
        return True
    if not len(values):
        return False
    if hint.says_code:
        return not (values.max() >= _MANY_LEVELS and _look_like_a_size(values, head))
    if values.min() < 0 or names.MEASURE.search(label) or names.DURATION.search(label):
        return False
    if hint.of is None and (values.max() < 100 or names.TIME.search(label)):
        return False
    return _have_the_form(label, hint, values, head, is_lettered) and not (
        values.max() >= _MANY_LEVELS and look_measured(values, head)
    )


def _look_like_a_size(values: Floats, head: Floats) -> bool:
    """As an `ID` that is an inner diameter does. A few rows show only that they are close."""
    low, high = np.percentile(values, [10, 90])
    is_close = high - low < 0.05 * low and 0.25 < rising_share(head) < 0.75
    n_distinct = len(np.unique(values))
    is_a_full_run = n_distinct == len(values) > np.ptp(values) / 2
    if len(values) < 100 and is_close and n_distinct > len(values) / 3 and not is_a_full_run:
        return True
    return look_measured(values, head)


def _have_the_form(
    label: str, hint: names.Hint, values: Floats, head: Floats, is_lettered: bool
) -> bool:
    distinct = np.unique(values)
    repeat = len(distinct) <= len(values) / 2
    if hint.of == "thing" and repeat:
        return True
    if (
        hint.of == "event"
        and len(distinct) >= _FEW
        and distinct[0] >= 100
        and rising_share(head) > 0.9
    ):
        return True
    if repeat and _count_within_hundreds(distinct):
        return True
    width = _usual_width(values)
    if width < 4 or _are_round(distinct) or (distinct[0] > 1800 and distinct[-1] < 2100):
        return False
    if hint.of == "thing" or is_lettered or (hint.of == "event" and width > 4):
        return True
    is_ordered = not 0.2 < rising_share(head) < 0.8  # as a meter is
    if width >= 10 and not is_ordered:
        return True
    if not (repeat and _are_scattered(distinct)):
        return False
    if names.COUNTER.search(label):
        return True
    if width < 5 or len(distinct) < _FEW:
        return False
    # A reading that is held for some rows repeats too, but does not come back.
    come_back = np.count_nonzero(np.diff(head)) > 1.5 * len(np.unique(head))
    is_sorted = (np.diff(values) >= 0).all()
    gaps = np.diff(distinct)
    return bool(
        come_back
        or (is_sorted and np.ptp(distinct) > distinct[0] and gaps.std() > 0.6 * gaps.mean())
    )


def _usual_width(values: Floats) -> int:
    """The number of digits that nine values in ten have, or else 0."""
    counts = np.bincount(np.log10(np.maximum(values, 1)).astype(int) + 1)
    return int(counts.argmax()) if counts.max() >= 0.9 * len(values) else 0


def _count_within_hundreds(distinct: Floats) -> bool:
    """As 101, 102 and 205 do: the first and second of one hall, and the fifth of the next."""
    if not (distinct[0] > 100 and distinct[-1] < 10_000):
        return False
    halls, places = np.divmod(distinct, 100)
    is_counted = places.min() >= 1 and places.max() <= _MANY_LEVELS
    return bool(is_counted and halls[0] < halls[-1] and np.diff(distinct).min() == 1)


def _are_round(distinct: Floats) -> bool:
    """As set points, prices such as 1980 or 1999, and coarse steps are."""
    if distinct[-1] >= 2**53:  # the last digits are lost
        return False
    digits = distinct.astype(np.int64)
    is_stepped = len(digits) >= _FEW and np.gcd.reduce(np.diff(digits)) > 1
    return bool(is_stepped or np.isin(digits % 10, (0, 5, 8, 9)).mean() > 0.8)


def _are_scattered(distinct: Floats) -> bool:
    """Whether the gaps are uneven. Readings repeat where they fill their range, step by step."""
    gaps = np.diff(distinct)
    return bool(len(gaps) and gaps.mean() > 3 * np.percentile(gaps, 10) + 1)


def why_identifier(label: str | None, counts: dict[str, int], head: np.ndarray | pl.Series) -> str:
    """Why later rows will have new codes, or "" for a category. A plain array has no `label`."""
    weights = np.array(list(counts.values()))
    filled, n_single = weights.sum(), np.count_nonzero(weights == 1)
    if filled < _FEW:
        return ""
    hint = names.hint(label or "")
    is_varied = len(counts) > max(filled / 3, _FEW)
    if label and hint.of != "thing" and names.ID.search(label) and is_varied:
        return "its name and its values are those of an ID"
    if hint.of == "event" and (hint.says_code or len(counts) >= _FEW):
        n_numbered = sum(n for level, n in counts.items() if names.DIGIT.search(level))
        if n_numbered >= 0.9 * filled:
            return "its name and its values are those of an ID"
    # A short export of a large catalogue has many lone items too, but many others twice.
    if n_single > 0.5 * filled and (label is None or n_single > 0.9 * len(counts)):
        return "nearly every row has a value of its own"
    if label and hint.of != "thing" and len(counts) >= _MANY_LEVELS and _are_issued(label, head):
        return "its values count upwards and do not come back"
    return ""


def _are_issued(label: str, head: np.ndarray | pl.Series) -> bool:
    """Whether codes come in turn, each for a few rows, and not merely because of a sort."""
    cells = [cell for cell in as_text(head).to_list() if cell]
    runs = [level for level, _ in groupby(cells)]
    if not _MANY_LEVELS <= len(runs) <= 1.1 * len(set(runs)):
        return False
    digits = [_DIGITS.findall(level) for level in runs]
    numbers = np.array([float(each[-1]) for each in digits if each])
    if len(numbers) < 0.9 * len(runs) or (rising := rising_share(numbers)) < 0.8:
        return False
    is_sorted = rising == 1 or runs == sorted(runs)
    return not is_sorted or len(cells) <= 4 * len(runs) or bool(names.COUNTER.search(label))
