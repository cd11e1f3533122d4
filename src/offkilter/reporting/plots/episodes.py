"""Plots of a log's episodes: all of them along its time, and one with a column to blame."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from offkilter.detectors.base import Detector
from offkilter.detectors.parameters import require
from offkilter.errors import OffkilterError
from offkilter.reporting.checked import Checked
from offkilter.reporting.courses import around, can_be_drawn
from offkilter.reporting.palette import FLAGGED, INK, MUTED
from offkilter.reporting.plots.over_time import follow, time_axis
from offkilter.reporting.plots.style import bar_axes, legend
from offkilter.reporting.stretches import foremost, stretches
from offkilter.reporting.timeline import Timeline
from offkilter.tables.schema import select

_MOST_LANES = 30


def episodes(model: Detector, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """The flagged episodes along the time axis, with a lane for each column to blame.

    Parameters
    ----------
    model : a fitted detector.
    X : the log to check. Without it, the fitted rows.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> later = pl.concat([good[:100], good[100:].with_columns(pl.col("width") + 3)])
    >>> ax = ok.plot.episodes(ok.Auto(time="rows").fit(good), later)
    """
    checked = Checked(model, X)
    findings = model.findings(X)
    timeline = Timeline.of(checked, findings)
    found = stretches(checked, findings, timeline)
    blamed = {each.number: [own.column for own in each.culprits] for each in found}
    lanes = list(dict.fromkeys(name for names in blamed.values() for name in names))[:_MOST_LANES]
    ax = bar_axes(ax, lanes or ["no episode"])
    x = time_axis(ax, timeline)
    for each in found:
        first, last = x[each.rows].min(), x[each.rows].max()
        for rank, name in enumerate(blamed[each.number]):
            if name in lanes:
                colour = (FLAGGED, 0.35 if rank else 1.0)
                ax.barh(lanes.index(name), last - first, 0.6, first, color=colour, edgecolor=colour)
        look: dict[str, Any] = {"ha": "center", "va": "bottom", "size": 9, "color": MUTED}
        ax.text((first + last) / 2, 1, str(each.number), transform=ax.get_xaxis_transform(), **look)
    margin = 0.015 * (x.max() - x.min()) or 0.5
    ax.set_xlim(x.min() - margin, x.max() + margin)
    legend(ax, [(Patch(color=FLAGGED), "most to blame"), (Patch(color=(FLAGGED, 0.35)), "also")])
    return ax


def episode(
    model: Detector,
    X: Any = None,
    number: int | None = None,
    column: str | int | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A column through one episode and some time around it, against the band that was expected.

    Parameters
    ----------
    model : a fitted detector.
    X : the log to check. Without it, the fitted rows.
    number : of the flagged episode, from 1 in time order as in the report. By default, one that
        is still going on, or else the strongest.
    column : by default, the one most to blame.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> later = pl.concat([good[:100], good[100:].with_columns(pl.col("width") + 3)])
    >>> ok.plot.episode(ok.Auto(time="rows").fit(good), later).get_ylabel()
    'width'
    """
    checked = Checked(model, X)
    findings = model.findings(X)
    timeline = Timeline.of(checked, findings)
    if not (found := stretches(checked, findings, timeline)):
        raise OffkilterError("The table has no flagged episode. Draw its rows with control_chart.")
    is_known = number is None or number in range(1, len(found) + 1)
    require("number", number, is_known, f"from 1 to {len(found)}")
    chosen = foremost(found)[0] if number is None else found[int(number) - 1]
    every, names = list(model.columns_), [each.column for each in chosen.culprits]
    if column is not None:
        names = [every[select(column, every, "column")[0]]]
    name = next((name for name in names if can_be_drawn(checked, name)), None)
    if name is None:
        raise OffkilterError("There is nothing to draw. Name a column of numbers or levels.")
    ax = follow(ax, around(checked, findings, chosen, name), timeline, [chosen])
    end = "still going on" if chosen.is_ongoing else chosen.end
    ax.set_title(f"Episode {chosen.number}: {chosen.start} – {end}", size=11, color=INK)
    return ax
