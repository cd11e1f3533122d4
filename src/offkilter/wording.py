"""Numbers and names as reasons and messages show them."""

from math import floor, isfinite, log10

lazy import numpy as np

MOST_DIGITS = 12


def measured(value: float, spread: float) -> str:
    """To the precision that the spread warrants: two significant digits of it."""
    if not (isfinite(value) and isfinite(spread) and spread > 0):
        return exact(value)
    decimals = 1 - floor(log10(spread))
    if decimals > 9 or abs(value) >= 1e15:
        digits = floor(log10(max(abs(value), spread))) + decimals
        return f"{value:.{digits}e}" if digits < 15 else exact(value)
    return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"


def observed(value: float, spread: float) -> str:
    """A cell, with all its digits, so that it can be found in the table. Only a value that was
    plainly computed, and fills a float, is rounded."""
    whole, rounded = as_written(value), measured(value, spread)
    if len(whole.partition("e")[0].lstrip("-0.").replace(".", "")) > MOST_DIGITS and value % 1:
        return measured(value, min(spread, abs(value) / 1e4))
    return f"{whole}.0" if "." in rounded and whole.lstrip("-").isdigit() else whole


def as_written(value: float) -> str:
    """The shortest text of a float, or of the float32 that it is."""
    text = f"{value:.15g}"
    if (
        len(text) > 12
        and value % 1
        and abs(value) < 1e38
        and float(single := np.float32(value)) == value
    ):
        return f"{float(str(single)):.15g}"
    return text


def exact(value: float) -> str:
    return f"{value:.12g}"


def quoted(cell: object) -> str:
    text = str(cell).strip()
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(names: list[str], most: int = 3) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
