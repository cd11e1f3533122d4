"""The classical charts of process monitoring: T², Q and MEWMA."""

from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes

from offkilter.detectors.hotelling.mewma import MEWMA
from offkilter.detectors.pca import PCA
from offkilter.errors import OffkilterError
from offkilter.reporting.checked import Checked, require_kind
from offkilter.reporting.components import component_traces
from offkilter.reporting.courses import throughout
from offkilter.reporting.plots.over_time import chart, follow
from offkilter.reporting.stretches import stretches
from offkilter.reporting.timeline import Timeline
from offkilter.reporting.traces import Trace


def t2_chart(model: PCA, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each row's T² along the principal components, with a limit of its own at `alpha`.

    Parameters
    ----------
    model : a fitted `PCA`.
    X : the rows to draw. Without it, the fitted rows.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.t2_chart(ok.PCA(n_components=1).fit(good), today)
    """
    require_kind(model, PCA, "t2_chart")
    return _component_chart(Checked(model, X), "T²", ax)


def q_chart(model: PCA, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each row's Q, its squared distance from the components, with a limit of its own at `alpha`.

    Parameters
    ----------
    model : a fitted `PCA`.
    X : the rows to draw. Without it, the fitted rows.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.q_chart(ok.PCA(n_components=1).fit(good), today)
    """
    require_kind(model, PCA, "q_chart")
    return _component_chart(Checked(model, X), "Q", ax)


def mewma_chart(
    model: MEWMA, X: Any = None, column: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """The statistic of the moving average over time, with its limit and the episodes.

    Parameters
    ----------
    model : a fitted `MEWMA`.
    X : the rows to draw. Without it, the fitted rows.
    column : draw this column's own moving average, in a band of three standard deviations.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> shifted = good.with_columns(pl.col("width") + 1.5)
    >>> ax = ok.plot.mewma_chart(ok.MEWMA().fit(good), shifted)
    """
    require_kind(model, MEWMA, "mewma_chart")
    checked = Checked(model, X)
    name = None if column is None else checked.columns[checked.measurement(column)]
    findings = model.findings(X, reasons=name is not None)
    timeline = Timeline.of(checked, findings)
    found = stretches(checked, findings, timeline)
    if name is not None:
        return follow(ax, throughout(checked, findings, name), timeline, found)
    trace = Trace.of_findings(model, findings)
    trace = trace if trace.in_p_values else replace(trace, name="MEWMA T²")
    return chart(ax, trace, findings.flagged, timeline, found, is_line=True)


def _component_chart(checked: Checked, name: str, ax: Axes | None) -> Axes:
    if not (traces := component_traces(checked)):
        raise OffkilterError(
            "This model was saved by an earlier version, and lacks the sample of training rows "
            "that sets this limit. Fit it again."
        )
    if name not in traces:
        raise OffkilterError("The components leave nothing out, so Q is 0. Keep fewer of them.")
    trace, timeline = traces[name], Timeline.of(checked, checked.flags())
    return chart(ax, trace, trace.beyond, timeline, words=("within", "beyond"))
