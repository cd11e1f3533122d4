"""Plots of one or two columns, over the region that a model takes for normal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from offkilter.arrays import Floats
from offkilter.detectors.base import Detector
from offkilter.detectors.hotelling.detector import Hotelling
from offkilter.errors import OffkilterError
from offkilter.explain.verdict import percent
from offkilter.reporting.checked import Checked
from offkilter.reporting.palette import INK, NORMAL, PALE
from offkilter.reporting.plots.marks import Entries, dots, draw_rows, groups_of
from offkilter.reporting.plots.style import LIMIT_LINE, legend, show_trace, styled
from offkilter.reporting.scale import Scale
from offkilter.reporting.traces import Trace
from offkilter.wording import listed, measured

_SEARCHED = 12.0  # standard deviations either way, in which a closed boundary is looked for
_SHADES = LinearSegmentedColormap.from_list("shades", ["#b9d7ed", "#ffffff"])


def scatter(
    model: Detector,
    X: Any = None,
    columns: Sequence[str | int] | None = None,
    *,
    groups: Any = None,
    normal: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Two columns of `X`, over contours of the score and the boundary at the limit.

    For `Hotelling` the boundary is the confidence ellipse. Contours are those of rows whose other
    cells are blank, so in a wider table a row inside them may still be flagged.

    Parameters
    ----------
    model : a fitted detector.
    X : the rows to draw. Without it, the fitted rows.
    columns : two names or positions; by default, the first two columns of numbers.
    groups : a column of `X`, or a label for each row. Each group gets a marker of its own.
    normal : a table of normal rows to draw behind, in grey.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.scatter(ok.Hotelling().fit(good), today, ["mass", "width"], normal=good)
    """
    checked = Checked(model, X)
    pair = _columns(checked, columns, 2)
    findings, members = checked.flags(), groups_of(checked, groups)
    behind = None if normal is None else Checked(model, normal)
    across, up = _traces(checked, behind, pair, findings.threshold)
    ax = styled(ax, (6.5, 5.6), grid=None)
    show_trace(ax, "x", across)
    show_trace(ax, "y", up)

    x, y = (each.scale.spaced(_resolution(checked)) for each in (across, up))
    scores = checked.scores_at(pair, np.meshgrid(x, y))
    # Contours are even on the control chart's axis, whatever the method's scale.
    scale = Trace.of_scores(model, scores.ravel(), findings.threshold).scale
    heights, limit = scale.share(scores), float(scale.share(findings.threshold))
    ax.contourf(x, y, heights, np.linspace(0, 1, 13), cmap=_SHADES, zorder=0)
    entries: Entries = []
    if heights.min() < limit < heights.max():
        dashes = [LIMIT_LINE["linestyle"]]
        ax.contour(x, y, heights, [limit], colors=INK, linewidths=1.1, linestyles=dashes, zorder=6)
        ellipse = f"{percent(1 - findings.alpha)} ellipse"
        name = ellipse if isinstance(model, Hotelling) else "boundary"
        entries.append((Line2D([], [], **LIMIT_LINE), name))
    if behind is not None:
        entries.append(_background(ax, *map(behind.numbers, pair)))
    legend(ax, [*draw_rows(ax, across.values, up.values, findings.flagged, members), *entries])
    return ax


def strip(
    model: Detector,
    X: Any = None,
    column: str | int | None = None,
    *,
    groups: Any = None,
    normal: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """One column of `X`, with the limits on a row that has no other cell.

    Rows are spread upwards in table order, so that equal values do not hide each other.

    Parameters
    ----------
    model : a fitted detector.
    X : the rows to draw. Without it, the fitted rows.
    column : a name or position; by default, the first column of numbers.
    groups : a column of `X`, or a label for each row. Each group gets a marker of its own.
    normal : a table of normal rows to draw behind, in grey.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.strip(ok.Hotelling().fit(good), today, "width", normal=good)
    """
    checked = Checked(model, X)
    (j,) = _columns(checked, None if column is None else [column], 1)
    findings, members = checked.flags(), groups_of(checked, groups)
    behind = None if normal is None else Checked(model, normal)
    (trace,) = _traces(checked, behind, [j], findings.threshold)
    ax = styled(ax, (8, 2.8), grid="x")
    show_trace(ax, "x", trace)

    x = trace.scale.spaced(30 * _resolution(checked))
    inside = checked.scores_at([j], [x]) <= findings.threshold
    ax.fill_between(x, -1, 2, inside.tolist(), color=NORMAL, alpha=0.1, linewidth=0)
    limits = (x[1:] / 2 + x[:-1] / 2)[np.diff(inside)]
    for limit in limits:
        ax.axvline(limit, **LIMIT_LINE)
    entries: Entries = []
    if len(limits):
        texts = listed([measured(limit, checked.normal(j)[1]) for limit in limits], 4)
        entries.append((Line2D([], [], **LIMIT_LINE), f"limit{'s' * (len(limits) > 1)} {texts}"))
    if behind is not None:
        values = behind.numbers(j)
        entries.append(_background(ax, values, np.linspace(0, 1, len(values))))
    heights = np.linspace(0, 1, len(trace.values))
    legend(ax, [*draw_rows(ax, trace.values, heights, findings.flagged, members), *entries])
    ax.set(ylim=(-0.1, 1.1), yticks=[])
    ax.spines["left"].set_visible(False)
    return ax


def _resolution(checked: Checked) -> int:
    """Grid points along an axis: fewer in a wide table, where filling in the blanks is costly."""
    return int(np.clip(15_000 / len(checked.model.fitted_.gaussian.mean), 40, 140))


def _columns(checked: Checked, chosen: Sequence[str | int] | None, n: int) -> list[int]:
    keys = checked.measurements[:n] if chosen is None else chosen
    found = [] if isinstance(keys, str | int) else [checked.measurement(key) for key in keys]
    if len(found) != n or len(set(found)) != n:
        needed = "one column" if n == 1 else "two different columns"
        raise OffkilterError(
            f"This plot needs {needed} of numbers, and got {keys!r}. For other tables, use "
            "control_chart."
        )
    return found


def _traces(
    checked: Checked, behind: Checked | None, columns: list[int], limit: float
) -> list[Trace]:
    """Axes that hold every row and, if it is closed, the whole boundary."""
    normals, steps = (
        [checked.normal(j) for j in columns],
        np.linspace(-_SEARCHED, _SEARCHED, _resolution(checked) // 2),
    )
    grids = np.meshgrid(*(mean + sd * steps for mean, sd in normals), indexing="ij")
    inside = np.nonzero(checked.scores_at(columns, grids) <= limit)
    traces = []
    for j, (mean, sd), at in zip(columns, normals, inside, strict=True):
        own = checked.numbers(j)
        shown = own if behind is None else np.append(own, behind.numbers(j))
        near = ((shown[~np.isnan(shown)] - mean) / sd).clip(-4, 4)
        low, high = near.min(initial=-1), near.max(initial=1)
        if len(at) and at.min() > 0 and at.max() < len(steps) - 1:
            low, high = min(low, steps[at.min() - 1]), max(high, steps[at.max() + 1])
        scale = Scale.around(mean + sd * low, mean + sd * high, shown, room=(0.6, 0.6), slack=5)
        name = checked.columns[j]
        traces.append(Trace(name, own, scale, terms=checked.terms(name)))
    return traces


def _background(ax: Axes, x: Floats, y: Floats) -> tuple[Line2D, str]:
    every = np.ones(len(x), bool)
    return dots(ax, x, y, every, marker="o", markersize=3, color=PALE, zorder=1), "normal rows"
