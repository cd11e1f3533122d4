"""Telling digit codes from measurements, and identifiers from categories."""

import re
from itertools import groupby

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.tables import names
from offkilter.tables.frames import as_text
from offkilter.tables.readings import have_few_digits, look_measured, rising_share, typical

_FEW = 8
_MANY_LEVELS = 20
_LETTERED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{4,}")
_SERIAL = re.compile(r"\d{4,}")
_NAMES_OF_NO_CODES = (names.MEASURE, names.DURATION, names.TIME)
ID_NOTE = "its name and its values are those of an ID"


def are_lettered(counts: dict[str, int]) -> bool:
    """Whether a column of digits has cells such as 85123A or 1xx19, more than a slip or two."""
    found = [n for level, n in counts.items() if not level.isdigit() and _LETTERED.fullmatch(level)]
    return len(found) >= 3 and sum(found) >= 0.01 * sum(counts.values())


def may_be_codes(label: str, values: Floats, is_lettered: bool) -> bool:
    """A quick look at whole numbers, which spares most measurements that of `are_codes`."""
    hint = names.hint(label)
    if hint.says_code or hint.of:
        return True
    usual = typical(values)
    least = 1000 if is_lettered or names.COUNTER.search(label) else 10_000
    return usual >= least or (usual > 100 and 1 <= usual % 100 <= _MANY_LEVELS)


def are_codes(label: str, values: Floats, head: Floats, is_lettered: bool) -> bool:
    """Whether whole numbers are labels. The less the name says, the more the values must show.

    `values` are a sample of the column, and `head` its first rows.
    """
    hint = names.hint(label)
    if hint.says_code and hint.of:
        return True
    if not len(values):
        return False
    if not (hint.says_code or _have_the_form(label, np.sort(values), head, is_lettered)):
        return False
    # An `ID` may be an inner diameter. A few small codes may form a bell by chance.
    return bool(values.max() < _MANY_LEVELS or not look_measured(values, head))


def _have_the_form(label: str, ordered: Floats, head: Floats, is_lettered: bool) -> bool:
    of = names.hint(label).of
    if ordered[0] < 0 or any(each.search(label) for each in _NAMES_OF_NO_CODES):
        return False
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    repeat = len(distinct) <= len(ordered) / 2
    if repeat and (of == "thing" or _count_within_hundreds(distinct)):
        return True
    if of == "event" and len(distinct) >= _FEW and distinct[0] >= 100 and rising_share(head) > 0.9:
        return True
    width = _usual_width(ordered)
    if width < 4 or (distinct[0] > 1800 and distinct[-1] < 2100):  # years
        return False
    is_suggested = of == "thing" or is_lettered or (of == "event" and width > 4)
    is_long = width >= 10 and 0.2 < rising_share(head) < 0.8  # a meter is long too, but rises
    return (
        is_suggested or is_long or (repeat and _are_a_catalogue(label, ordered, distinct, head))
    ) and not _are_round(distinct)


def _are_a_catalogue(label: str, ordered: Floats, distinct: Floats, head: Floats) -> bool:
    """Whether values that repeat are scattered. Readings repeat where they fill their range."""
    gaps = np.diff(distinct)
    if not len(gaps) or gaps.mean() <= 3 * np.sort(gaps)[len(gaps) // 10] + 1:
        return False
    if names.COUNTER.search(label):
        return True
    if _usual_width(ordered) < 5 or len(distinct) < _FEW:
        return False
    # Readings that were each copied to a few rows crowd about a centre, and none is a favourite.
    counts = np.diff(ordered.searchsorted(distinct), append=len(ordered))
    low, high = np.percentile(distinct, [25, 75])
    if high - low < 0.25 * np.ptp(distinct) and counts.var() < 2.5 * counts.mean():
        return False
    if rising_share(head) == 1:  # a sorted table, or a meter that often stands still
        is_lone = np.unique(head, return_counts=True)[1] == 1
        is_uneven = gaps.std() > 0.6 * gaps.mean()
        return bool(np.ptp(distinct) > distinct[0] and is_uneven and is_lone.mean() < 1 / 3)
    # A reading that is held for some rows repeats too, but does not come back.
    return bool(np.count_nonzero(np.diff(head)) > 1.5 * len(np.unique(head)))


def _usual_width(ordered: Floats) -> int:
    """The number of digits that nine values in ten have, or else 0."""
    width = len(f"{ordered[len(ordered) // 2]:.0f}")
    first, last = ordered.searchsorted([10.0 ** (width - 1), 10.0**width])
    return width if last - first >= 0.9 * len(ordered) else 0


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
        return have_few_digits(distinct[distinct > 0])
    digits = distinct.astype(np.int64)
    is_stepped = len(digits) >= _FEW and np.gcd.reduce(np.diff(digits)) > 1
    return bool(is_stepped or np.isin(digits % 10, (0, 5, 8, 9)).mean() > 0.8)


def why_identifier(label: str | None, counts: dict[str, int], head: np.ndarray | pl.Series) -> str:
    """Why later rows will have new codes, or "" for a category. A plain array has no `label`."""
    weights = np.array(list(counts.values()))
    filled, n_single = weights.sum(), np.count_nonzero(weights == 1)
    if filled < _FEW:
        return ""
    hint = names.hint(label or "")
    is_varied = len(counts) > max(filled / 3, _FEW)
    if label and hint.of != "thing" and names.ID.search(label) and is_varied:
        return ID_NOTE
    if hint.of == "event":
        digits = names.DIGIT if hint.says_code or len(counts) >= _FEW else _SERIAL
        if sum(n for level, n in counts.items() if digits.search(level)) >= 0.9 * filled:
            return ID_NOTE
    # A short export of a large catalogue has many lone items too, but others come twice.
    lone_share = 0.0 if label is None else 0.97 if hint.of == "thing" else 0.9
    if n_single > max(0.5 * filled, lone_share * len(counts)):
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
    serials = np.array([float(found[-1]) for level in runs if (found := _SERIAL.findall(level))])
    if len(serials) < 0.9 * len(runs) or (rising := rising_share(serials)) < 0.8:
        return False
    if names.COUNTER.search(label):
        return True
    is_sorted = rising == 1 or runs == sorted(runs)
    is_serial = np.median(np.diff(serials)) <= 20 or serials.min() >= 1e6
    return bool(is_serial and (not is_sorted or len(cells) <= 4 * len(runs)))
