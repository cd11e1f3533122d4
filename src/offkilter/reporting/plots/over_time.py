"""What the plots along a time axis share."""

from collections.abc import Sequence

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from offkilter.arrays import Floats, Mask
from offkilter.reporting.courses import Course
from offkilter.reporting.palette import BAND, EPISODE, FLAGGED, LINE, NORMAL
from offkilter.reporting.plots.marks import Entries, dots, draw_rows
from offkilter.reporting.plots.style import LIMIT_LINE, label, legend, short, show_trace, styled
from offkilter.reporting.stretches import Stretch
from offkilter.reporting.timeline import Timeline
from offkilter.reporting.traces import MOST_ROWS_JOINED, Trace


def time_axis(ax: Axes, timeline: Timeline) -> Floats:
    """Sets up the x axis, and gives each row's place along it."""
    ax.margins(x=0.015)
    label(ax.xaxis, short(timeline.title, 60) if timeline.is_timed else "row")
    if timeline.clock.is_dated:
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
        return dates.date2num(np.datetime64(0, "s")) + timeline.places / 86_400
    if not timeline.is_timed:
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return timeline.places


def shade(ax: Axes, x: Floats, found: Sequence[Stretch]) -> Entries:
    spans = [
        ax.axvspan(x[each.rows].min(), x[each.rows].max(), color=EPISODE, linewidth=2, zorder=0)
        for each in found
    ]
    return [(span, "episode") for span in spans[:1]]


def chart(
    ax: Axes | None,
    trace: Trace,
    flagged: Mask,
    timeline: Timeline,
    found: Sequence[Stretch] = (),
    *,
    is_line: bool = False,
    words: tuple[str, str] = ("not flagged", "flagged"),
) -> Axes:
    ax = styled(ax, (9, 4))
    show_trace(ax, "y", trace)
    x = time_axis(ax, timeline)
    if is_line or len(x) <= MOST_ROWS_JOINED:
        order = np.argsort(x, kind="stable")
        ax.plot(
            x[order], trace.values[order], color=NORMAL, alpha=0.25 + 0.5 * is_line, linewidth=0.8
        )
    entries = draw_rows(ax, x, trace.values, flagged, words=words) + shade(ax, x, found)
    legend(ax, [*entries, (ax.axhline(trace.limit or 0.0, **LIMIT_LINE), trace.limit_text)])
    return ax


def follow(ax: Axes | None, course: Course, timeline: Timeline, found: Sequence[Stretch]) -> Axes:
    ax, trace = styled(ax, (9, 3.4)), course.trace
    show_trace(ax, "y", trace)
    every = time_axis(ax, timeline)
    x = every[course.rows]
    line = ax.plot(x, trace.values, color=LINE, linewidth=1, label="observed")[0]
    entries: Entries = [(line, short(course.note) or "observed")]
    if course.band is not None:
        band = ax.fill_between(
            x, *course.band, color=BAND, alpha=0.85, linewidth=1.5, label="expected"
        )
        entries.append((band, "expected"))
    look = {"marker": "o", "markersize": 3, "color": FLAGGED, "label": "to blame"}
    entries.append((dots(ax, x, trace.values, course.blamed, **look), "to blame"))
    legend(ax, entries + shade(ax, every, found))
    return ax
