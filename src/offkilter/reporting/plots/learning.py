"""Plots of what a method learnt, and of how well."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from offkilter.detectors.autoencoder.detector import Autoencoder
from offkilter.detectors.latent_gaussian.detector import LatentGaussian
from offkilter.evaluation.results import Comparison
from offkilter.reporting.checked import Checked, require_kind
from offkilter.reporting.palette import FLAGGED, NORMAL, PALE, line_styles
from offkilter.reporting.plots.marks import Entries, draw_rows, groups_of
from offkilter.reporting.plots.style import label, legend, short, styled
from offkilter.tables.frames import as_polars


def roc(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each compared method's mean ROC curve, with its AUC, the best first.

    Parameters
    ----------
    comparison : the result of `compare` or `evaluate`.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> table = pl.concat([good, good[:20] + 20])
    >>> label = [0] * 200 + [1] * 20
    >>> ax = ok.plot.roc(ok.evaluate(ok.Hotelling(), table, label))
    """
    require_kind(comparison, Comparison, "roc")
    methods, curves = comparison.summary.select("method", "roc_auc").rows(), comparison.roc
    ax = styled(ax, (6, 5.4), grid="both")
    guessing = ax.plot([0, 1], [0, 1], color=PALE, linewidth=1, linestyle=":")[0]
    entries: Entries = []
    for (name, auc), (colour, dashes) in zip(methods, line_styles(len(methods)), strict=True):
        x, y = np.array([(0, 0), *curves.filter(method=name).drop("method").rows()]).T
        line = ax.plot(x, y, color=colour, dashes=dashes, zorder=2 + auc, linewidth=1.6)[0]
        entries.append((line, f"{short(name)} ({auc:.3f})"))
    if lucky := comparison.chance.get("lucky_roc_auc"):
        entries.append((guessing, f"guessing (0.500, by luck {lucky:.3f})"))
    legend(ax, entries, loc="lower right", title="method (AUC)", title_fontsize=9)
    ax.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    for axis, text in (ax.xaxis, "normal rows flagged"), (ax.yaxis, "abnormal rows found"):
        axis.set_major_formatter(PercentFormatter(1))
        label(axis, text)
    return ax


def loss(model: Autoencoder | LatentGaussian, *, ax: Axes | None = None) -> Axes:
    """An autoencoder's error by epoch, or minus the evidence bound of a `LatentGaussian`.

    Parameters
    ----------
    model : a fitted `Autoencoder` or `LatentGaussian`.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.loss(ok.Autoencoder(epochs=20).fit(good))
    """
    require_kind(model, (Autoencoder, LatentGaussian), "loss")
    if isinstance(model, Autoencoder):
        curves = {
            "training rows": model.loss_curve_,
            "validation rows": model.validation_loss_curve_,
        }
        across, up = "epoch", "mean squared error"
    else:
        curves = {"training rows": -model.bound_}
        across, up = "stage of the fit", "minus the evidence bound, per row"
    ax = styled(ax, (6.5, 4))
    entries: Entries = []
    for (name, values), colour, dashes in zip(
        curves.items(), (NORMAL, FLAGGED), ("-", "--"), strict=False
    ):
        if len(values):
            marker = "o" if len(values) < 20 else ""
            steps = np.arange(1, len(values) + 1)
            line = ax.plot(steps, values, color=colour, linestyle=dashes, marker=marker, ms=4)[0]
            entries.append((line, name))
    every = np.concatenate(list(curves.values()))
    if len(every) and every.max() > 20 * every.min() > 0:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, entries)
    label(ax.xaxis, across)
    label(ax.yaxis, up)
    return ax


def latent_map(
    model: LatentGaussian, X: Any, *, groups: Any = None, ax: Axes | None = None
) -> Axes:
    """Each row's place among the hidden factors, in the plane along which the rows spread most.

    Parameters
    ----------
    model : a fitted `LatentGaussian`.
    X : the rows to draw.
    groups : a column of `X`, or a label for each row. Each group gets a marker of its own.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.latent_map(ok.LatentGaussian().fit(good), today, groups=["day", "night"])
    """
    require_kind(model, LatentGaussian, "latent_map")
    checked = Checked(model, X)
    findings, members = checked.flags(), groups_of(checked, groups)
    positions = as_polars(model.latent(X)).to_numpy().reshape(len(checked.rows), -1)
    positions = np.pad(positions - positions.mean(axis=0), ((0, 0), (0, 2)))  # for a lone factor
    directions = np.linalg.eigh(positions.T @ positions)[1]
    ax = styled(ax, (6.5, 5.6), grid="both")
    x, y = (positions @ directions[:, :-3:-1]).T
    legend(ax, draw_rows(ax, x, y, findings.flagged, members))
    label(ax.xaxis, "first latent direction")
    label(ax.yaxis, "second latent direction")
    return ax
