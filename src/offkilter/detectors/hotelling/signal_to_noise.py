"""Taguchi's signal-to-noise ratios, and the choice of variables by an orthogonal array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.native import threads

_LEAST_DISTANCE = 1e-12  # keeps gains finite
_NO_GAIN = 1e-9  # in dB; the last bits of a gain depend on the order of the sums


@dataclass(frozen=True)
class FeatureSelection:
    """What `MahalanobisTaguchi.select_features` found. SN ratios are in dB.

    Attributes
    ----------
    columns : the variables that were tried.
    design, run_sn : a row for each run and a column for each variable, and each run's SN ratio.
    gains : the mean SN ratio of the runs with a variable, less that of those without.
    selected : the variables with a positive gain.
    selected_sn, all_sn : of the confirmation run, and of the run with every variable.

    Example
    -------
    >>> selection = ok.MahalanobisTaguchi().fit(good).select_features(today[1:])
    >>> selection.columns, selection.selected
    (['mass', 'width'], ['width'])
    """

    columns: list[str]
    design: Mask
    run_sn: Floats
    gains: Floats
    selected: list[str]
    selected_sn: float
    all_sn: float

    @property
    def confirmed(self) -> bool:
        """Whether the selected variables do at least as well as all of them."""
        return self.selected_sn >= self.all_sn


def row_sn(distances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return 10 * np.log10(distances)


def group_sn(distances: Floats) -> float:
    """Larger is better. A row at the mean, or no row with values, gives minus infinity."""
    seen = distances[~np.isnan(distances)]
    with np.errstate(divide="ignore"):
        return float(-10 * np.log10(np.mean(1 / seen))) if len(seen) else -np.inf


def two_level_design(n_variables: int) -> Mask:
    """The array L_n, n being the least power of two above the number of variables.

    For one or two variables a run of it would be empty, so their subsets are listed instead.
    """
    if n_variables <= 2:
        subsets = np.arange(1, 2**n_variables)[::-1, None]
        return (subsets >> np.arange(n_variables)) & 1 == 1
    runs = np.arange(2 ** n_variables.bit_length())[:, None]
    return np.bitwise_count(runs & np.arange(1, n_variables + 1)) % 2 == 0


def _finite_sn(distances: Floats) -> float:
    return max(group_sn(np.maximum(distances, _LEAST_DISTANCE)), 10 * np.log10(_LEAST_DISTANCE))


def select_strongest_first(
    traits: dict[str, Floats], distances: Callable[[list[str]], Floats]
) -> FeatureSelection:
    """Gains depend on each variable's place in the array, so its own SN ratio gives it that place.

    `traits` has the variables in table order, each with figures of its own that settle a tie.
    """

    def rank(name: str) -> tuple[list[float], str]:
        alone = distances([name])
        figures = np.nan_to_num(np.concatenate([[-_finite_sn(alone)], alone, traits[name]]))
        with np.errstate(over="ignore"):  # single precision, so that last bits settle nothing
            return figures.astype(np.float32).tolist(), name

    columns = list(traits)
    found = select_by_orthogonal_array(sorted(columns, key=rank), distances)
    places = [found.columns.index(name) for name in columns]
    return replace(
        found,
        columns=columns,
        design=found.design[:, places],
        gains=found.gains[places],
        selected=[name for name in columns if name in found.selected],
    )


def select_by_orthogonal_array(
    columns: list[str], distances: Callable[[list[str]], Floats]
) -> FeatureSelection:
    def sn(used: Mask) -> float:
        return _finite_sn(distances(list(compress(columns, used))))

    design = two_level_design(len(columns))
    run_sn = np.array(threads.spread(sn, list(design), "Running the orthogonal array"))
    # A lone variable has no run without it, and is measured against the unit space's 0 dB.
    without = run_sn @ ~design / np.maximum((~design).sum(axis=0), 1)
    gains = run_sn @ design / design.sum(axis=0) - without
    chosen = gains > (_NO_GAIN if gains.max() > _NO_GAIN else gains.max() - _NO_GAIN)
    selected = list(compress(columns, chosen))
    return FeatureSelection(columns, design, run_sn, gains, selected, sn(chosen), run_sn[0])
