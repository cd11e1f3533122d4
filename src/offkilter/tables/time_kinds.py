"""Telling times from other numbers, and lengths of time from times of day."""

import re
from collections.abc import Iterable

import numpy as np

from offkilter.arrays import Floats
from offkilter.tables import names
from offkilter.tables.readings import have_few_digits, look_measured, rising_share, typical

_HOUR, _DAY, _YEAR = 3600, 86_400, 31_557_600
_MORE_THAN_A_CLOCK_SHOWS = re.compile(r":\d+[:.,]|^(2[5-9]|[3-9]\d|\d{3,}):")


def are_stamps(label: str, values: Floats, head: Floats) -> bool:
    """Whether numbers are dates such as 20240131, or count time since 1970, in any order."""
    usual = typical(values)
    if usual < 20 * _YEAR and not (199_000 < usual < 205_000 or 19e6 < usual < 22e6):
        return False
    values = values[values > 0]  # 0 and -1 stand for no time
    is_named = bool(names.TIME.search(label) or names.STAMP.search(label))
    if names.TIME.search(label) and (abs(values - 20_500_000) < 1_500_000).all():
        return bool((values % 1 == 0).all())
    is_calendar = _are_calendar_digits(values)
    if not (is_calendar or _are_since_1970(values, is_named)):
        return False
    if names.hint(label) != names.Hint() or names.COUNTER.search(label):
        return False
    is_measure = bool(names.DURATION.search(label) or names.MEASURE.search(label))
    if not is_measure and (is_named or (is_calendar and np.ptp(values) > 100)):
        return True
    if names.DURATION.search(label) and not names.STAMP.search(label) and rising_share(head) < 0.9:
        return False
    if (is_measure and not is_named) or len(np.unique(values)) < 3:
        return False
    return not (have_few_digits(values) or look_measured(values, head))


def _are_calendar_digits(values: Floats) -> bool:
    """202401, 20240131, 202401311230 or 20240131123059."""
    width = len(f"{values[len(values) // 2]:.0f}")
    if width not in (6, 8, 12, 14):
        return False
    fits = values % 1 == 0
    for low, high in [(1, 12), (1, 31), (0, 23), (0, 59), (0, 59)][: width // 2 - 2][::-1]:
        values, field = np.divmod(values, 100)
        fits &= (low <= field) & (field <= high)
    return bool(np.mean(fits & (values >= 1990) & (values < 2050)) >= 0.99)


def _are_since_1970(values: Floats, is_named: bool) -> bool:
    """In seconds, or milli-, micro- or nanoseconds. Without a name, ten recent years at most."""
    low, high = np.percentile(values, [5, 95])
    if low < 20 * _YEAR:
        return False
    per_second = 1000.0 ** min(np.log10(low / (20 * _YEAR)) // 3, 3)
    first, last = 1970 + np.array([low, high]) / per_second / _YEAR
    return bool(last < 2070 if is_named else first > 2008 and last < min(2035, first + 10))


def may_be_durations(label: str, levels: Iterable[str]) -> bool:
    """Text with no seconds, such as 12:30, is a time of day unless its name says otherwise."""
    return bool(names.DURATION.search(label)) or any(map(_MORE_THAN_A_CLOCK_SHOWS.search, levels))


def are_durations(label: str, seconds: Floats, head: Floats) -> bool:
    """Whether cells such as 1:23:45 are lengths of time, and not times of day."""
    if not len(seconds):
        return False
    if np.mean((seconds < 0) | (seconds > _DAY)) > 0.02:
        return True
    if names.DURATION.search(label) and not names.STAMP.search(label):
        return not _tick(head)
    if names.STAMP.search(label) or len(seconds) < 8:
        return False
    if np.count_nonzero(np.diff(head)) < 4 or not 0.25 < rising_share(head) < 0.75:
        return False
    # Times of day that are out of order still fill the day, or the even steps of a log.
    low, middle, high = np.percentile(seconds, [5, 50, 95])
    fill_the_day = middle > 6 * _HOUR and high - low > 6 * _HOUR
    distinct = np.unique(seconds)
    return not (fill_the_day or (len(distinct) == len(seconds) and _tick(distinct)))


def _tick(seconds: Floats) -> bool:
    """Whether they advance in even steps."""
    steps = np.diff(seconds)
    usual = np.median(steps) if len(steps) else 0
    return bool(usual > 0 and np.mean(abs(steps - usual) <= 0.2 * usual) >= 0.7)
