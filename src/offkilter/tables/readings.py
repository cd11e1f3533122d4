"""What sets the numbers of a measurement apart from codes and times."""

import numpy as np

from offkilter.arrays import Floats

_FEWEST_DISTINCT = 5
_ROWS_FOR_A_SHAPE = 150
_WIDEST_NOISE = 50_000  # no instrument shows more digits that mean nothing
_RANGE_OF_A_BELL = 3.9  # in standard deviations; evenly spread values span 3.5


def look_measured(values: Floats, head: Floats) -> bool:
    """`values` are a sample of a column, and `head` its first rows."""
    if _repeat_in_isolation(values):
        return _wander(head)
    cluster = _main_cluster(np.sort(values))
    is_short = len(values) < _ROWS_FOR_A_SHAPE
    return _wander(head) or _form_a_bell(cluster) or (is_short and _huddle(cluster, head))


def typical(values: Floats) -> float:
    """The median of a few positive values, which rules out most columns at almost no cost."""
    few = sorted(value for value in values[:: len(values) // 9 + 1].tolist() if value > 0)
    return few[len(few) // 2] if few else float(values.max(initial=0))


def have_few_digits(values: Floats) -> bool:
    """Whether positive values mostly end in zeros after five digits, as 1,650,000,000 does."""
    leading = values / 10 ** (np.floor(np.log10(values)) - 4)
    return bool(np.mean(abs(leading - leading.round()) < 1e-9) > 0.8)


def rising_share(head: Floats) -> float:
    """The share of the changes that are upwards."""
    steps = np.diff(head)
    return int(np.count_nonzero(steps > 0)) / max(int(np.count_nonzero(steps)), 1)


def _repeat_in_isolation(values: Floats) -> bool:
    """Whether values with no near neighbour come again, as no reading in a thin tail does."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(gaps := np.diff(distinct)) < 2:
        return False
    isolated = counts[1:-1][np.minimum(gaps[1:], gaps[:-1]) > 5 * np.median(gaps)]
    return bool(np.count_nonzero(isolated > 1) >= max(8, len(isolated) / 4))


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
    """Whether sorted values have one peak, and thin out on both sides of it."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _FEWEST_DISTINCT:
        return False
    low, middle, high = values[0], values[len(values) // 2], values[-1]
    if (
        high - low < _RANGE_OF_A_BELL * values.std()
        or not 0.1 < (middle - low) / (high - low) < 0.9
    ):
        return False
    # Neighbouring codes differ in frequency, so their counts zigzag. By chance that comes to 0.5.
    changes = np.diff(counts) / np.sqrt(counts[1:] + counts[:-1])
    return bool(-np.mean(changes[1:] * changes[:-1]) < 0.5 + 4 / np.sqrt(len(counts)))


def _huddle(values: Floats, head: Floats) -> bool:
    """Whether sorted values lie close to one size, though their rows are in no order."""
    n_distinct, span = len(np.unique(values)), values[-1] - values[0]
    is_a_full_run = n_distinct == len(values) > span / 2
    is_varied = n_distinct > max(len(values) / 3, _FEWEST_DISTINCT) and not is_a_full_run
    is_close = span < min(0.05 * values[0], _WIDEST_NOISE)
    return bool(is_varied and is_close and 0.25 < rising_share(head) < 0.75)


def _main_cluster(ordered: Floats) -> Floats:
    """Without faults, and the parts of other nominal sizes."""
    while len(gaps := np.diff(ordered)) and gaps.max() > (ordered[-1] - ordered[0]) / 3:
        ordered = max(np.split(ordered, [gaps.argmax() + 1]), key=len)
    return ordered
