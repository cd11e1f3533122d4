"""Plots of what the verdict rests on besides rows: drift, and what would be missed."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from offkilter.detectors.base import Detector
from offkilter.detectors.parameters import require_count
from offkilter.errors import OffkilterError
from offkilter.explain.verdict import percent
from offkilter.monitoring.sensitivity import BLIND
from offkilter.reporting.blind_spots import blind_spots
from offkilter.reporting.checked import Checked
from offkilter.reporting.contrasts import contrast
from offkilter.reporting.palette import FLAGGED, NORMAL
from offkilter.reporting.plots.marks import Entries
from offkilter.reporting.plots.style import bar_axes, label, legend, short, styled, verbatim
from offkilter.tables.frames import as_polars
from offkilter.tables.schema import select

_SIDES = (("training rows", NORMAL, ""), ("this table", FLAGGED, "///"))


def drift(
    model: Detector, X: Any, column: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """A column's distribution in the training rows and in `X`.

    Parameters
    ----------
    model : a fitted detector.
    X : the new rows.
    column : a watched column; by default, the one whose drift has the least p-value.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> shifted = good.with_columns(pl.col("width") + 1)
    >>> ok.plot.drift(ok.Hotelling().fit(good), shifted).get_xlabel()
    'width'
    """
    checked, names = Checked(model, X), list(model.columns_)
    if column is None:
        ranked = as_polars(model.drift(X)).sort("p_value", maintain_order=True)["column"]
        name = next(name for name in ranked if name in checked.columns)
    elif (name := names[select(column, names, "column")[0]]) not in checked.columns:
        raise OffkilterError(f"Column {name!r} is not watched, so it has no drift. Choose another.")
    found = contrast(checked, name)
    entries: Entries = []
    ax = styled(ax, (7, 3.6)) if found.edges is not None else bar_axes(ax, found.labels)
    for side, (words, colour, hatch) in enumerate(_SIDES):
        look: dict[str, Any] = {"facecolor": (colour, 0.25), "edgecolor": colour, "hatch": hatch}
        if found.edges is None:
            places = np.arange(len(found.labels)) + 0.36 * (side - 0.5)
            entries.append((ax.barh(places, found.shares[side], 0.34, **look)[0], words))
        else:
            bars = ax.stairs(found.shares[side], found.edges, fill=True, linewidth=1, **look)
            blank = "" if found.blanks is None else f" ({found.blanks[side]:.0%} blank)"
            entries.append((bars, words + blank))
    values, shares = (ax.yaxis, ax.xaxis) if found.edges is None else (ax.xaxis, ax.yaxis)
    shares.set_major_formatter(lambda share, _: percent(share))
    label(shares, "share of rows")
    label(values, ", ".join(filter(None, [short(name), found.note])))
    legend(ax, entries)
    return ax


def sensitivity(model: Detector, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """The least change in each column that is caught nine times in ten, the largest first.

    Parameters
    ----------
    model : a fitted detector.
    top : the most columns to show.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.sensitivity(ok.Hotelling().fit(good))
    """
    require_count("top", top)
    if not (spots := blind_spots(Checked(model).model)[:top]):
        raise OffkilterError("The model watches no number that varies, so there is none to change.")
    ax, sizes = bar_axes(ax, [each.column for each in spots]), np.array([s.size for s in spots])
    colours = np.where(sizes >= BLIND, FLAGGED, NORMAL)
    bars = ax.barh(range(len(spots)), sizes.clip(max=2 * BLIND), 0.62, color=colours)
    verbatim(ax.bar_label(bars, [each.text for each in spots], padding=4, size=9))
    ax.margins(x=0.3)
    label(ax.xaxis, "least change that is caught, in standard deviations")
    return ax
