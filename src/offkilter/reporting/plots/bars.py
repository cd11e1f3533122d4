"""Bar charts of which columns matter."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from offkilter.detectors.base import Detector
from offkilter.detectors.hotelling.mahalanobis_taguchi import MahalanobisTaguchi
from offkilter.detectors.hotelling.signal_to_noise import FeatureSelection
from offkilter.detectors.parameters import require, require_count
from offkilter.reporting.checked import Checked, require_kind
from offkilter.reporting.palette import FLAGGED, INK, NORMAL, PALE
from offkilter.reporting.plots.style import bar_axes, label, legend, short, verbatim
from offkilter.tables.frames import as_polars
from offkilter.tables.schema import Selection

_BAR = 0.62


def blame(
    model: Detector,
    X: Any = None,
    row: int | None = None,
    *,
    top: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """One row's most blamed columns, each with its value beside the value expected.

    Parameters
    ----------
    model : a fitted detector.
    X : the table that holds the row. Without it, the fitted rows.
    row : a position from 0; by default, the row with the highest score.
    top : the most columns to show.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.blame(ok.Hotelling().fit(good), today, row=1)
    """
    checked = Checked(model, X)
    require_count("top", top)
    at, n_rows = int(checked.scores().argmax()) if row is None else row, len(checked.rows)
    in_table = isinstance(at, int | np.integer) and -n_rows <= at < n_rows
    require("row", row, in_table, f"a position from 0 to {n_rows - 1:,}")
    at = int(at) % n_rows
    blames, expected = checked.blame(np.array([at])), checked.expected(at)
    names = [name for name, own in blames.items() if name in checked.columns or own[0] > 0]
    values = np.array([blames[name][0] for name in names])
    shares = values / (values.max() or 1)
    order = np.argsort(-shares, kind="stable")[:top].tolist()

    ax = bar_axes(ax, [names[j] for j in order])
    ax.barh(range(len(order)), shares[order], _BAR, color=FLAGGED)
    lines = [(-0.85, "observed", "expected")]
    for place, name in enumerate(names[j] for j in order):
        lines.append((place, checked.observed(at, name), expected.get(name, "")))
    for y, seen, usual in lines:
        look: dict[str, Any] = {"ha": "right", "va": "center", "size": 9, "color": INK}
        look["weight"] = "bold" if y < 0 else "normal"
        verbatim(
            [ax.text(1.38, y, short(seen, 14), **look), ax.text(1.78, y, short(usual, 14), **look)]
        )
    ax.set(xlim=(0, 1.8), ylim=(len(order) - 0.4, -1.3), xticks=[0, 0.5, 1])
    ax.spines["bottom"].set_bounds(0, 1)
    label(ax.xaxis, "blame, relative to the largest")
    ax.xaxis.label.set_x(0.5 / 1.8)
    name = short(checked.names.at(at)) if checked.names else ""
    verbatim([ax.set_title(name or f"row {at + 1:,}", size=11, color=INK)])
    return ax


def sn_ratios(
    model: MahalanobisTaguchi,
    X: Any,
    subsets: Iterable[Selection] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The SN ratio of the abnormal rows `X`, for each column or subset, beside the median row's.

    Parameters
    ----------
    model : a fitted `MahalanobisTaguchi`.
    X : the abnormal rows.
    subsets : sets of columns, by name or position; by default, each column alone.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.sn_ratios(ok.MahalanobisTaguchi().fit(good), today[1:])
    """
    require_kind(model, MahalanobisTaguchi, "sn_ratios")
    table = as_polars(model.sn_ratio(X, subsets))
    group, median = table["sn"].to_numpy(), table["median"].to_numpy()
    finite = np.append(group, median)[np.isfinite(np.append(group, median))]
    floor = finite.min(initial=0) - 0.15 * max(np.ptp(np.append(finite, 0)), 1)
    ax = bar_axes(ax, table["column"].to_list())
    bars = ax.barh(range(len(group)), np.maximum(group, floor), _BAR, color=(NORMAL, 0.75))
    # A row at the mean gives minus infinity. Its bar is hollow, and runs past the others.
    for y in np.flatnonzero(np.isneginf(group)):
        bars[y].set(facecolor="none", edgecolor=NORMAL, linestyle=":")
        ax.annotate("−∞", (floor, y), (4, 0), textcoords="offset points", va="center", size=9)
    look: dict[str, Any] = {
        "marker": "D",
        "linestyle": "none",
        "color": FLAGGED,
        "markeredgecolor": "white",
    }
    medians = ax.plot(median, range(len(median)), markersize=8, **look)[0]
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.use_sticky_edges = False
    legend(ax, [(Patch(color=NORMAL, alpha=0.75), "whole group"), (medians, "median row")])
    label(ax.xaxis, "SN ratio (dB)")
    return ax


def gains(selection: FeatureSelection, *, ax: Axes | None = None) -> Axes:
    """Each column's gain in the orthogonal array of `MahalanobisTaguchi.select_features`.

    Parameters
    ----------
    selection : the result of `select_features`.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.gains(ok.MahalanobisTaguchi().fit(good).select_features(today[1:]))
    """
    require_kind(selection, FeatureSelection, "gains")
    ax = bar_axes(ax, selection.columns)
    colours = [NORMAL if name in selection.selected else PALE for name in selection.columns]
    bars = ax.barh(range(len(colours)), selection.gains, _BAR, color=colours)
    ax.bar_label(
        bars, [f"{gain:+.1f}".replace("-", "−") for gain in selection.gains], padding=3, size=9
    )
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.margins(x=0.18)
    legend(ax, [(Patch(color=NORMAL), "selected"), (Patch(color=PALE), "dropped")])
    label(ax.xaxis, "gain in SN ratio (dB)")
    return ax
