"""What sets the numbers of a measurement apart from codes and times."""

import numpy as np

from offkilter.arrays import Floats

_FEWEST_DISTINCT = 5
_RANGE_OF_A_BELL = 3.9  # in standard deviations; evenly spread values span 3.5


def look_measured(values: Floats, head: Floats) -> bool:
    """`values` are a sample of a column, and `head` its first rows."""
    return _wander(head) or _form_a_bell(values)


def rising_share(head: Floats) -> float:
    """The share of the changes that are upwards."""
    steps = np.diff(head)
    return np.count_nonzero(steps > 0) / max(np.count_nonzero(steps), 1)


def _wander(head: Floats) -> bool:
    """Whether neighbouring rows are close, and go both up and down, as a drifting reading does."""
    steps = np.diff(head)
    moves = abs(steps[steps != 0])
    if len(moves) < 20 or not 0.25 < rising_share(head) < 0.75:
        return False
    low, high = np.percentile(head, [25, 75])
    # Serial numbers that are a little out of order also creep, but never by way of a repeat.
    is_shuffled = len(np.unique(head)) == len(head) and np.ptp(head) < 2 * len(head)
    return bool(np.percentile(moves, 75) < 0.4 * (high - low)) and not is_shuffled


def _form_a_bell(values: Floats) -> bool:
    """Whether the main cluster has one peak, and thins out on both sides of it."""
    values = _main_cluster(np.sort(values))
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _FEWEST_DISTINCT:
        return False
    low, middle, high = values[0], values[len(values) // 2], values[-1]
    if (
        high - low < _RANGE_OF_A_BELL * values.std()
        or not 0.1 < (middle - low) / (high - low) < 0.9
    ):
        return False
    # Neighbouring codes differ in frequency by more than chance, and so make many peaks.
    changes = np.diff(counts) / np.sqrt(counts[1:] + counts[:-1])
    return np.count_nonzero(np.diff(np.sign(changes[abs(changes) > 3]))) <= 1 + len(counts) // 100


def _main_cluster(ordered: Floats) -> Floats:
    """Without faults, and the parts of other nominal sizes."""
    while len(gaps := np.diff(ordered)) and gaps.max() > (ordered[-1] - ordered[0]) / 3:
        ordered = max(np.split(ordered, [gaps.argmax() + 1]), key=len)
    return ordered
