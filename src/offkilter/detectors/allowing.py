"""Finding the least allowances that let confirmed false alarms, and rows like them, pass."""

from dataclasses import replace

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.explain.blame import model_blame, suspicion
from offkilter.model.fitted import FittedModel
from offkilter.tables.rows import Block
from offkilter.tables.values import BLANK
from offkilter.teaching.allowances import ANY, Allowances

_ORDINARY, _MOST_CELLS = 2.0, 6  # a surprisal, and the cells that are blanked to get below it
_PLAINLY_OUT = 4.0  # standard deviations
_EDGE = 3.3  # standard deviations; a row no further out may be just the normal rows' tail
_SIZES = (0.25, 0.5, 0.75, 1.0)
_MARGIN = 0.7  # in surprisal, below the limit
_FEWEST_IN_A_GROUP, _PASSING = 3, 0.7


def find_allowances(fitted: FittedModel, fine: Block, normal: Block) -> Allowances | None:
    """First one for each group of like rows, then one for each row that would still be flagged.
    `fitted` has none yet."""
    limit = max(float(fitted.surprisals(np.array([fitted.threshold]))[0]) - _MARGIN, _ORDINARY)
    fine = fitted.without_modes(fine)
    fitted, found = replace(fitted, modes=None, records=None), None
    left = np.flatnonzero(_surprisals(fitted, fine) > limit)
    if not len(left):
        return None
    fine = fine.take(left)
    own, is_left = _of_single_rows(fitted, fine, normal, limit), np.ones(len(left), bool)

    def add(allowance: Allowances) -> None:
        nonlocal found
        found = allowance if found is None else found.joined(allowance)
        assert fitted.lessons is not None
        taught = replace(fitted, lessons=replace(fitted.lessons, allowances=found))
        is_left[is_left] = _surprisals(taught, fine.take(is_left)) > limit

    for group in _groups(fitted, own):
        if (common := _of_a_group(fitted, fine.take(group), _take(own, group), limit)) is not None:
            add(common)
    # In rounds that double, since one row's allowance often serves others.
    count = 1
    while len(at := np.flatnonzero(is_left)[:count]):
        is_left[at] = False
        add(_take(own, at))
        count *= 2
    return found


def _surprisals(fitted: FittedModel, block: Block) -> Floats:
    return fitted.surprisals(fitted.without_faults(block, None)) if block.n_rows else np.empty(0)


def _take(every: Allowances, at: Ints) -> Allowances:
    return Allowances(every.shifts[at], every.slack[at], every.levels[at], every.examples[at])


def _of_single_rows(fitted: FittedModel, fine: Block, normal: Block, limit: float) -> Allowances:
    """Each row's odd cells go to what is expected of them. If that is not enough, as between
    clusters, they go to the nearest normal row's values, and at last all its cells do."""
    width, rows = fine.numbers.shape[1], np.arange(fine.n_rows)
    odd = _odd_cells(fitted, fine)
    expected = fitted.gaussian.filled(fitted.one_hot.expand(fine.without(odd)))[0][:, :width]
    nearest = normal.take(_nearest(fitted, fine, normal))
    differs = np.hstack([np.ones(fine.numbers.shape, bool), fine.codes != nearest.codes])
    is_new = (fine.codes == BLANK) & np.array(
        [bool(c.accepted) for c in fitted.schema.watched[width:]], bool
    )
    found = Allowances(
        np.zeros(expected.shape), np.zeros(len(rows)), np.full(fine.codes.shape, ANY), fine.numbers
    )
    is_left = np.ones(len(rows), bool)
    for cells, targets in (
        (odd, expected),
        (odd, nearest.numbers),
        (odd | differs, nearest.numbers),
    ):
        shifts = np.nan_to_num(fine.numbers - targets) * cells[:, :width]
        found.levels[is_left] = np.where(cells[:, width:] | is_new, fine.codes, ANY)[is_left]
        least = _trust(fitted, shifts)
        for size in (0.0, *_SIZES):
            at = rows[is_left]
            found.shifts[at] = shifts[at] * np.maximum(least[at], size)[:, None]
            is_left[at] = _surprisals(fitted, found.applied(fine.take(at), at)) > limit
    return replace(found, slack=_slack(fitted, found.shifts, 1))


def _odd_cells(fitted: FittedModel, fine: Block) -> Mask:
    odd, rows = np.zeros((fine.n_rows, fine.n_columns), bool), np.arange(fine.n_rows)
    if fitted.support is not None:
        odd |= fitted.support.events(fine).cells > 0
    for _ in range(min(_MOST_CELLS, fine.n_columns)):
        rest = fine.take(rows).without(odd[rows])
        is_odd = _surprisals(fitted, rest) > _ORDINARY
        if not len(rows := rows[is_odd]):
            break
        rest = rest.take(is_odd)
        blame, is_out = model_blame(fitted, rest), suspicion(fitted, rest) > _PLAINLY_OUT**2
        odd[
            rows, np.where(is_out | ~is_out.any(axis=1, keepdims=True), blame, -1).argmax(axis=1)
        ] = True
    return odd


def _nearest(fitted: FittedModel, fine: Block, normal: Block) -> Ints:
    a, b = (
        np.nan_to_num(fitted.gaussian.standardised(fitted.one_hot.expand(x)))
        for x in (fine, normal)
    )
    return ((b**2).sum(axis=1) - 2 * a.clip(-1e6, 1e6) @ b.T).argmin(axis=1)


def _lengths(fitted: FittedModel, shifts: Floats) -> Floats:
    """In standard deviations, as Mahalanobis measures them."""
    width = shifts.shape[1]
    steps = shifts / fitted.gaussian.scale[:width]
    return np.sqrt(
        ((steps @ fitted.gaussian.precision[:width, :width]) * steps).sum(axis=1).clip(0)
    )


def _trust(fitted: FittedModel, shifts: Floats) -> Floats:
    """The share of a shift that is taken for real. A row just past the limit moves it only a
    little, or each false alarm would blind the model."""
    return np.nan_to_num(1 - (_EDGE / _lengths(fitted, shifts)) ** 2).clip(0)


def _slack(fitted: FittedModel, shifts: Floats, n_rows: int) -> Floats:
    """For the noise in the rows that a shift was measured on."""
    return np.nan_to_num(
        1.5 * _trust(fitted, shifts) / (_lengths(fitted, shifts) * np.sqrt(n_rows))
    )


def _groups(fitted: FittedModel, own: Allowances) -> list[Ints]:
    """Rows that need the same levels allowed, and shifts in about the same direction."""
    steps = own.shifts / fitted.gaussian.scale[: own.shifts.shape[1]]
    lengths, groups, left = np.linalg.norm(steps, axis=1), [], np.arange(len(steps))
    while len(left):
        first = left[np.argsort(lengths[left])[len(left) // 2]]
        apart = np.linalg.norm(steps[left] - steps[first], axis=1)
        is_like = apart <= max(0.7 * lengths[first], _PLAINLY_OUT)
        is_like &= (own.levels[left] == own.levels[first]).all(axis=1)
        groups.append(left[is_like])
        left = left[~is_like]
    return [group for group in groups if len(group) >= _FEWEST_IN_A_GROUP]


def _of_a_group(
    fitted: FittedModel, fine: Block, own: Allowances, limit: float
) -> Allowances | None:
    """The mean of the rows' own shifts, or the way from the normal rows' mean to theirs."""
    width, counts = fine.numbers.shape[1], np.isfinite(fine.numbers).sum(axis=0)
    middle = np.nansum(fine.numbers, axis=0) / counts
    whole = np.nan_to_num(middle - fitted.gaussian.mean[:width])[None]
    whole *= abs(whole) * np.sqrt(counts) > 2.5 * fitted.gaussian.scale[:width]
    candidates = [
        Allowances(shift, _slack(fitted, shift, fine.n_rows), own.levels[:1], middle[None])
        for shift in (own.shifts.mean(axis=0, keepdims=True), whole * _trust(fitted, whole))
    ]
    first = np.zeros(fine.n_rows, int)
    surprisals = np.array([_surprisals(fitted, each.applied(fine, first)) for each in candidates])
    best = int(surprisals.clip(max=2 * limit).mean(axis=1).argmin())
    return candidates[best] if (surprisals[best] <= limit).mean() >= _PASSING else None
