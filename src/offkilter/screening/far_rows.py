"""The stage before the fit: far training rows are faults, and leave, or a rare mode, and stay."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.model.set_apart import SetApart
from offkilter.model.training import TrainingRows
from offkilter.preprocessing.rare_modes import RareModes
from offkilter.screening.bulk import FEWEST_ROWS, LARGEST_GROUP, beyond_bulk
from offkilter.screening.far_values import Core, find_core, find_stretch, suspect_columns
from offkilter.screening.groups import describe_separate_group
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.tables.rows import Block
from offkilter.wording import exact, listed, measured, observed

APART = "far from the other rows, taken as a whole"
_FEWEST_IN_A_MODE = 5
_MOST_FAULTS = 0.07  # of the rows; what is commoner is part of the process
_TIGHT = 3.0  # times the spread of the other rows
_FAR_IN_CONTEXT = 5.0  # standard deviations
_FEWEST_SCATTERED = 3
_CODE = re.compile(r"0|-1|-?(9[9.]+|8[8.]{2,}|255|3276[78]|65535|10{3,}|1e\+\d+)")
_POWERS_OF_TEN = (10, 100, 1e3, 1e4, 1e6, 1e9)
_UNIT_FACTORS = (2.54, 25.4, 3.2808, 2.2046, 14.504, 60, 3600)  # inch, foot, pound, psi, hour


class Screened(NamedTuple):
    rows: TrainingRows
    set_apart: tuple[SetApart, ...] = ()
    modes: RareModes | None = None
    group_note: str = ""

    def without(self, positions: Ints, cause: str) -> Screened:
        """`positions` are among `rows`."""
        if not len(positions):
            return self
        found = SetApart(self.rows.table_positions(positions), cause)
        return self._replace(rows=self.rows.without(positions), set_apart=(*self.set_apart, found))


class _Group(NamedTuple):
    """Rows that are far on one side of one column."""

    column: int
    core: Core
    positions: Ints
    block: Block
    is_stretch: bool = False

    @property
    def values(self) -> Floats:
        return self.block.numbers[:, self.column]


def screen(rows: TrainingRows, names: list[str], in_context: Collection[int] = ()) -> Screened:
    """Numbers `in_context` are standard deviations from what is expected. They have no modes."""
    groups = [each for each in _far_groups(rows) if not _has_own_level(each, rows)]
    if not groups:
        return Screened(rows)
    scattered = _are_scattered(groups)
    faults, tight = [], []
    for group in groups:
        if group.column in in_context:
            is_rare = len(group.positions) <= max(_MOST_FAULTS * rows.n_rows, 1)
            if group.is_stretch or (is_rare and abs(group.values).min() > _FAR_IN_CONTEXT):
                why = f"{names[group.column]} is far from what is expected of it in its context"
                faults.append(SetApart(group.positions, why))
        elif cause := _cause(group, rows.n_rows, scattered):
            low, high = (
                observed(group.core.values[end], group.core.values.std()) for end in (0, -1)
            )
            cause = f"{cause} (other rows: {low} to {high})"
            faults.append(SetApart(group.positions, cause, names[group.column], group.values))
        elif _is_tight(group):
            tight.append(group)
    faults = list(_each_row_once(faults, int(LARGEST_GROUP * rows.n_rows) or 1))
    left_out = np.sort(np.concatenate([np.empty(0, np.intp), *(each.rows for each in faults)]))
    modes = _rare_modes(tight, rows, left_out)
    if not faults and modes is None:
        return Screened(rows)
    in_table = rows.table_positions(left_out)
    named = tuple(
        SetApart(
            in_table[np.searchsorted(left_out, each.rows)], each.cause, each.column, each.values
        )
        for each in faults
    )
    note = _describe(modes, names) if modes else ""
    return Screened(rows.without(left_out, modes.apply if modes else None), named, modes, note)


def screen_scanned(rows: TrainingRows, names: list[str], in_context: Collection[int]) -> Screened:
    """Where no rows are known to be good, no small group counts as a mode."""
    if rows.n_rows < FEWEST_ROWS:  # too few for a bulk, or for a mode
        return screen(rows, names, in_context)
    screened = Screened(rows).without(beyond_bulk(rows), APART)
    names = [
        f"{name} (in standard deviations from what is expected)" if j in in_context else name
        for j, name in enumerate(names)
    ]
    return screened._replace(group_note=describe_separate_group(screened.rows.sample, names))


def _describe(modes: RareModes, names: list[str]) -> str:
    def place(shift: Floats) -> str:
        k = int((abs(shift[modes.columns]) / modes.scale).argmax())
        level = modes.centre[k] + shift[modes.columns[k]]
        return f"{names[modes.columns[k]]} is about {measured(level, modes.scale[k])}"

    places = listed([place(shift) for shift in modes.shifts[1:]])
    return (
        f"A few training rows form a group of their own, where {places}. "
        "Rows like them count as normal. If they are faults, remove them and fit again."
    )


def _far_groups(rows: TrainingRows) -> Iterator[_Group]:
    """The sample sets the fences, and every row is held against them."""
    sample = rows.sample.numbers
    growth, suspects = rows.n_rows / len(sample), suspect_columns(sample, rows.ranges, rows.n_rows)
    cores = {j: core for j in suspects.tolist() if (core := find_core(sample[:, j], growth))}
    far, block = _beyond_fences(rows, cores)
    for j, core in cores.items():
        column = np.ascontiguousarray(sample[:, j])
        low, high = core.fences
        if (stretch := find_stretch(column, core)) is not None:
            ends = np.concatenate([[-1], rows.sample_positions, [rows.n_rows]])
            near = np.arange(ends[stretch.first] + 1, ends[stretch.last + 2])
            values = rows.at(near).numbers[:, j]
            inside = near[(values - stretch.level) * (stretch.level - core.centre) > 0]
            positions = np.arange(inside[0], inside[-1] + 1)
            others = np.sort(np.delete(column, slice(stretch.first, stretch.last + 1)))
            rest = Core(others[(others > low) & (others < high)], core.fences)
            yield _Group(j, rest, positions, rows.at(positions), is_stretch=True)
        for side in (block.numbers[:, j] < low, block.numbers[:, j] > high):
            if len(positions := far[side]):
                in_a_run = positions[-1] - positions[0] < 1.1 * len(positions)
                is_stretch = in_a_run and len(positions) >= _FEWEST_IN_A_MODE
                yield _Group(j, core, positions, block.take(side), bool(is_stretch))


def _beyond_fences(rows: TrainingRows, cores: dict[int, Core]) -> tuple[Ints, Block]:
    """The positions and the rows, found in one pass however many columns have far values."""
    least, most = rows.ranges
    fences = {
        j: core.fences
        for j, core in cores.items()
        if least[j] < core.fences[0] or most[j] > core.fences[1]
    }
    far = rows.find(partial(_is_beyond, fences)) if fences else np.empty(0, np.intp)
    return far, rows.at(far)


def _is_beyond(fences: dict[int, tuple[float, float]], block: Block) -> Mask:
    x, (low, high) = block.numbers[:, list(fences)], np.array(list(fences.values())).T
    return ((x < low) | (x > high)).any(axis=1)


def _has_own_level(group: _Group, rows: TrainingRows) -> bool:
    """A product or recipe of their own explains why rows are far."""
    if len(group.positions) < _FEWEST_IN_A_MODE:
        return False
    numbers = rows.sample.numbers
    coded = np.flatnonzero(count_values(numbers) < FEW_VALUES)
    coded = coded[coded != group.column]
    inside = [*group.block.codes.T, *group.block.numbers.T[coded]]
    for own, every in zip(inside, [*rows.sample.codes.T, *numbers.T[coded]], strict=True):
        level = np.sort(own)[len(own) // 2]
        if (own == level).mean() > 0.9 and (every == level).mean() * rows.n_rows < 1.5 * len(own):
            return True
    return False


def _are_scattered(groups: list[_Group]) -> bool:
    """Slips hit one cell here and another there. A mode has its own columns."""
    positions, counts = np.unique(np.concatenate([g.positions for g in groups]), return_counts=True)
    once = positions[counts == 1]
    lone = [each.core.is_normal and np.isin(each.positions, once).mean() > 0.5 for each in groups]
    return bool(sum(lone) >= _FEWEST_SCATTERED)


def _cause(group: _Group, n_rows: int, scattered: bool) -> str | None:
    """Why the rows are faults, if they are."""
    values, count = group.values, len(group.positions)
    is_rare = count <= max(_MOST_FAULTS * n_rows, 1)
    if count > 1 and is_rare and values.min() == values.max() and _is_code(group):
        return "one repeated value, perhaps a code"
    if (factor := _unit_factor(group)) is not None:
        how = (
            f"{exact(factor)} times too large" if factor > 1 else f"{1 / factor:g} times too small"
        )
        return f"{how}, perhaps in other units"
    if group.is_stretch:
        return "in a stretch unlike the rest of the file"
    is_lone = group.core.is_normal and is_rare and (scattered or not _is_tight(group))
    return "far from all others" if is_lone or count < _FEWEST_IN_A_MODE else None


def _is_code(group: _Group) -> bool:
    """Where other values are repeated as often, only its look marks one out."""
    commonest = np.unique(group.core.values, return_counts=True)[1].max()
    return bool(len(group.values) > commonest or _CODE.fullmatch(exact(group.values[0])))


def _is_tight(group: _Group) -> bool:
    return bool(np.nanstd(group.values) <= _TIGHT * group.core.values.std())


def _unit_factor(group: _Group) -> float | None:
    """A factor between common units, by which the values become like the others."""
    core, values = group.core.values, group.values
    mean, spread = core.mean(), core.std()
    if not abs(mean) > 2 * spread:  # any number would be some multiple of one near 0
        return None
    # A lone value would match one of the odd factors by chance.
    factors = np.append(_POWERS_OF_TEN, _UNIT_FACTORS if len(values) > 2 else [])
    factors = np.append(factors, 1 / factors)
    misses = abs(np.nanmean(values) / factors - mean) / spread * np.sqrt(min(len(values), 100))
    factor = factors[misses.argmin()]
    widening = np.nanstd(values - values[0]) / factor / spread  # rounding may leave small ones none
    is_alike = (
        len(values) < _FEWEST_IN_A_MODE or 0.5 < widening < 2 or (factor < 1 and not widening)
    )
    return float(factor) if misses.min() < 4 and is_alike else None


def _each_row_once(faults: list[SetApart], most: int) -> Iterator[SetApart]:
    """Smallest groups first, for as long as the rows are few enough to be the odd ones."""
    taken = np.empty(0, np.intp)
    for fault in sorted(faults, key=lambda each: len(each.rows)):
        new = np.flatnonzero(~np.isin(fault.rows, taken))
        if 0 < len(new) <= most - len(taken):
            taken = np.append(taken, fault.rows[new])
            yield fault.take(new)


def _rare_modes(groups: list[_Group], rows: TrainingRows, left_out: Ints) -> RareModes | None:
    modes: list[Floats] = []
    cores, taken = {}, left_out
    for group in sorted(groups, key=lambda each: -len(each.positions)):
        new = ~np.isin(group.positions, taken)
        if new.sum() >= _FEWEST_IN_A_MODE:
            modes.append(group.block.numbers[new])
            taken = np.append(taken, group.positions[new])
        if not np.isin(group.positions, left_out).all():
            cores[group.column] = group.core.values
    if not modes:
        return None
    main = rows.sample.numbers[~np.isin(rows.sample_positions, taken)]
    mean, is_coarse = _mean(main), count_values(main) < 4
    spread = np.sqrt(_mean((main - mean) ** 2))
    shifts = np.nan_to_num([np.zeros(len(mean)), *(_mean(each) - mean for each in modes)])
    # A flag or a constant keeps its own values, unless the mode plainly has others.
    shifts[is_coarse & (abs(shifts) <= 3 * spread + 1e-12 * abs(mean))] = 0
    columns = np.array(list(cores))
    scale = np.array([values.std() or 1.0 for values in cores.values()])
    return RareModes(columns, mean[columns], scale, shifts)


def _mean(x: Floats) -> Floats:
    """NaN, without a warning, for a blank column."""
    return np.nansum(x, axis=0) / np.count_nonzero(~np.isnan(x), axis=0)
