"""Numbers and names as reasons and messages show them."""

from math import floor, isfinite, log10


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
    """A cell, whole if it is short, so that it can be found in the table."""
    whole, rounded = exact(value), measured(value, spread)
    if "e" in whole or "e" in rounded:
        return min(whole, rounded, key=len)
    if len(whole) <= max(len(rounded), 7):
        return f"{whole}.0" if "." in rounded and "." not in whole else whole
    return rounded


def exact(value: float) -> str:
    return f"{value:.12g}"


def quoted(cell: object) -> str:
    text = str(cell).strip()
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(names: list[str], most: int = 3) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
