"""Plots of scores: over time, as a distribution, and against their distribution."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from scipy import special

from offkilter.arrays import Floats
from offkilter.detectors.base import Detector
from offkilter.detectors.hotelling.detector import Hotelling
from offkilter.errors import OffkilterError
from offkilter.explain.verdict import percent
from offkilter.reporting.checked import Checked, require_kind
from offkilter.reporting.palette import FLAGGED, MUTED, NORMAL
from offkilter.reporting.plots.marks import Entries, draw_rows
from offkilter.reporting.plots.over_time import chart
from offkilter.reporting.plots.style import LIMIT_LINE, label, legend, short, show_trace, styled
from offkilter.reporting.scale import Scale
from offkilter.reporting.stretches import stretches
from offkilter.reporting.timeline import Timeline
from offkilter.reporting.traces import Trace
from offkilter.tables.clock import Clock

# Only this spelling of a date is sure to be read rightly.
_ISO_DATE = r"^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"


def control_chart(
    model: Detector,
    X: Any = None,
    *,
    time: Any = None,
    fdr: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's score and the limit, over row order. A log has its times and its episodes.

    Where p-values decide the flags, as they do with `fdr`, they are drawn in place of the scores.

    Parameters
    ----------
    model : a fitted detector.
    X : the rows to draw. Without it, the fitted rows.
    time : a column of `X`, or a value for each row, to use in place of the row number.
    fdr : as in `Detector.check`.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.control_chart(ok.Hotelling().fit(good), today)
    >>> ax.figure.savefig("chart.png")
    """
    checked = Checked(model, X)
    findings = checked.flags(fdr)
    if time is not None:
        timeline = _given_times(checked, time)
    elif model.fitted_.log is not None:
        timeline = Timeline.of(checked, findings)
    else:
        timeline = Timeline.of_rows(len(findings.scores))
    found = stretches(checked, findings, timeline) if model.fitted_.log else []
    return chart(ax, Trace.of_findings(model, findings), findings.flagged, timeline, found)


def score_distribution(
    model: Detector, X: Any = None, *, normal: Any = None, ax: Axes | None = None
) -> Axes:
    """Histograms of the scores of normal rows and of `X`, with the limit.

    Parameters
    ----------
    model : a fitted detector.
    X : new rows, if any.
    normal : a table of normal rows to use in place of the fitted ones.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.score_distribution(ok.Hotelling().fit(good), today)
    """
    sets = {"fitted rows" if normal is None else "normal rows": Checked(model, normal).scores()}
    if X is not None:
        sets["new rows"] = Checked(model, X).scores()
    trace = Trace.of_scores(model, np.concatenate(list(sets.values())), model.threshold_)
    n_bins = int(np.clip(4 * np.sqrt(min(map(len, sets.values()))), 20, 70))
    first, last = trace.scale.ends
    # One edge falls on the limit, so that no bar mixes flagged rows with others.
    width, limit = (last - first) / n_bins, trace.scale.forward(model.threshold_)
    edges = limit + width * np.arange((first - limit) // width, (last - limit) // width + 2)
    ax = styled(ax)
    show_trace(ax, "x", trace)
    entries: Entries = []
    for (name, scores), colour, hatch in zip(
        sets.items(), (NORMAL, FLAGGED), ("", "///"), strict=False
    ):
        shares = np.histogram(trace.scale.forward(scores), edges)[0] / len(scores)
        look: dict[str, Any] = {"facecolor": (colour, 0.25), "edgecolor": colour, "hatch": hatch}
        bars = ax.stairs(shares, trace.scale.inverse(edges), fill=True, linewidth=1, **look)
        entries.append((bars, f"{name} ({len(scores):,})"))
    legend(ax, [*entries, (ax.axvline(model.threshold_, **LIMIT_LINE), trace.limit_text)])
    ax.yaxis.set_major_formatter(lambda share, _: percent(share))
    label(ax.yaxis, "share of rows")
    return ax


def qq(model: Hotelling, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Squared Mahalanobis distances against the quantiles of chi-square.

    Many rows of normally distributed data lie along the line.

    Parameters
    ----------
    model : a fitted `Hotelling` or `MahalanobisTaguchi`.
    X : the rows to draw. Without it, the fitted rows.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.qq(ok.Hotelling().fit(good))
    """
    require_kind(model, Hotelling, "qq")
    findings = Checked(model, X).flags()
    order = np.argsort(findings.scores)
    distances = model.fitted_.scorer.from_statistic(findings.scores[order])
    quantiles = _chi_square_quantiles(len(order), model.rank_)
    ax = styled(ax, (5.5, 5), grid="both")
    scale = Scale.around(0.0, 1.2 * quantiles[-1], distances, room=(0, 1))
    show_trace(ax, "y", Trace("squared distance", distances, scale))
    line = ax.plot([0, quantiles[-1]], [0, quantiles[-1]], color=MUTED, linewidth=1)[0]
    entries = draw_rows(ax, quantiles, distances, findings.flagged[order])
    legend(ax, [*entries, (line, "normal data")])
    label(ax.xaxis, f"quantile of chi-square({model.rank_})")
    return ax


def _chi_square_quantiles(n: int, dof: int) -> Floats:
    """Exact in the tails, and interpolated between: a million exact ones take seconds."""
    from_end = np.unique(np.geomspace(1, n, 4000).round()) - 1
    ranks = np.union1d(from_end, n - 1 - from_end)
    return np.interp(np.arange(n), ranks, special.chdtri(dof, 1 - (ranks + 0.5) / n))


def _given_times(checked: Checked, time: Any) -> Timeline:
    name = short(time) if isinstance(time, str) else "time"
    series = checked.for_each_row(time, "time")
    if series.has_nulls():
        row = series.is_null().arg_true()[0]
        raise OffkilterError(f"time is blank in row {row + 1:,}. Fill it in, or leave time out.")
    if series.dtype.is_numeric():
        return Timeline(series.cast(float).to_numpy(), Clock((name,)))
    if series.dtype == pl.String and series.str.contains(_ISO_DATE).all():
        local = series.str.replace(r"(Z|[+-]\d\d:\d\d)$", "").str.to_datetime(strict=False)
        series = series if local.has_nulls() else local
    if series.dtype not in (pl.Date, pl.Datetime):
        raise OffkilterError(
            f"time must hold dates or numbers, not {str(series[0])[:40]!r}. Convert it, or read "
            "the file with offkilter.read_table."
        )
    wall = series.cast(pl.Datetime("us")) if series.dtype == pl.Date else series
    seconds = wall.dt.replace_time_zone(None).dt.epoch("us").to_numpy() / 1e6
    return Timeline(seconds, Clock((name,), is_dated=True))
