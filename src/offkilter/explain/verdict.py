"""What the number of flagged rows means, in plain words."""

from typing import Any

from scipy import special

from offkilter.tables.names import LOT, spaced

# A limit set from a finite table is itself uncertain, so the true rate may be a few times alpha.
_SLACK = 2.0


def verdict(
    n_rows: int, n_flagged: int, alpha: float, fdr: float | None = None, least_p: float = 1.0
) -> list[str]:
    """The count, then its meaning. `least_p` is the worst row's p-value."""
    count = f"{n_flagged:,} of {n_rows:,} row{'s' * (n_rows != 1)} flagged"
    count += f" ({percent(n_flagged / n_rows)})" if n_flagged else ""
    if fdr is not None:
        if not n_flagged:
            return [f"{count}.", f"No row stands out at a false-discovery rate of {percent(fdr)}."]
        return [f"{count}.", f"At most about {percent(fdr)} of them should be false alarms."]
    by_chance = alpha * n_rows
    chance = f"{by_chance:,.0f}" if by_chance >= 10 else f"{by_chance:.2g}"
    first = f"{count}; chance alone would give about {chance} at {percent(alpha)}."
    if not n_flagged:
        return [first, "Nothing looks abnormal."]
    if beyond_chance(n_rows, n_flagged, alpha):
        return [first, "That is more than chance explains."]
    if least_p * n_rows < 0.01:
        return [first, "The count is within chance, but the worst row is too far out for chance."]
    return [first, "The count is no more than chance can give, so judge each row by its p-value."]


def beyond_chance(n_rows: int, n_flagged: int, alpha: float) -> bool:
    return bool(special.bdtrc(n_flagged - 1, n_rows, min(_SLACK * alpha, (1 + alpha) / 2)) < 0.01)


def row_label(model: Any, names: list[str]) -> str | None:
    """The column by which people know a row: an identifier, or else a time, or else its lot."""
    kinds = model.columns_
    found = [name for kind in ("identifier", "time") for name in names if kinds.get(name) == kind]
    return min(found, key=lambda name: bool(LOT.match(spaced(name))), default=None)


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
