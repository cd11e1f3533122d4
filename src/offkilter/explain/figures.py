"""`measured` and `observed` for many numbers at once. Those that need an exponent go one by one."""

import numpy as np

from offkilter.arrays import Floats
from offkilter.wording import MOST_DIGITS, measured, observed

_MOST_DECIMALS = 9
_FORMATS = np.array([*(f"z.{decimals}f" for decimals in range(_MOST_DECIMALS + 1)), ".15g"], object)
_FEW = 12


def all_measured(values: Floats, spreads: Floats) -> list[str]:
    if len(values) < _FEW:
        return [*map(measured, values.tolist(), spreads.tolist(), strict=True)]
    decimals = 1 - np.floor(np.log10(spreads))
    is_plain = (abs(decimals) <= _MOST_DECIMALS) & (abs(values) < 1e15)
    unit = 10.0 ** -decimals.clip(max=0)
    texts = _formatted(
        np.where(unit > 1, np.rint(values / unit) * unit, values), decimals, is_plain
    )
    for at in np.flatnonzero(~is_plain).tolist():
        texts[at] = measured(float(values[at]), float(spreads[at]))
    return texts


def all_observed(values: Floats, spreads: Floats) -> list[str]:
    if len(values) < _FEW:
        return [*map(observed, values.tolist(), spreads.tolist(), strict=True)]
    size = np.floor(np.log10(abs(values)))
    scaled = values * 10.0 ** (MOST_DIGITS - 1 - size)
    left, is_whole = abs(scaled - np.rint(scaled)), values % 1 == 0
    decimals = 1 - np.floor(np.log10(spreads))
    is_long = (left > 0.002) & ~is_whole
    is_plain = (abs(decimals) <= _MOST_DECIMALS) & (size >= -4) & (size < 9)
    is_plain &= is_whole | ((is_long | (left < 2e-4)) & (values != values.astype(np.float32)))
    formats = np.where(
        is_long, np.maximum(decimals, 5 - size).clip(0), np.where(is_whole, decimals > 0, -1)
    )
    texts = _formatted(values, formats, is_plain & (is_long | is_whole))
    for at in np.flatnonzero(~is_plain | (is_long & (formats < 1))).tolist():
        texts[at] = observed(float(values[at]), float(spreads[at]))
    return texts


def _formatted(values: Floats, decimals: Floats, are_fixed: np.ndarray) -> list[str]:
    formats = _FORMATS[np.where(are_fixed, decimals.clip(0), -1).astype(int)]
    return [*map(format, values.tolist(), formats.tolist(), strict=True)]
