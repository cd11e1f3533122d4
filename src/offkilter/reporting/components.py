"""The two statistics of principal-component monitoring, each with a limit of its own."""

import numpy as np
from scipy import special

from offkilter.arrays import Floats
from offkilter.calibration.folds import N_FOLDS
from offkilter.reporting.checked import Checked
from offkilter.reporting.scale import Scale
from offkilter.reporting.traces import Trace
from offkilter.tables.rows import Block

_ROUNDING = 1e-9  # of the variance that was kept
_ENOUGH_BEYOND = 5


def component_traces(checked: Checked) -> dict[str, Trace]:
    """T² and Q of a `PCA`. There is no Q where the components leave nothing out, and neither
    where the model was saved without a sample of its training rows."""
    model = checked.model
    if (baseline := model.fitted_.baseline) is None:
        return {}
    parts = (
        _inputs(checked, checked.seen.block(at)) for at in model.fitted_.chunks(len(checked.seen))
    )
    t2, q = np.hstack([_statistics(checked, part) for part in parts])
    sample = _inputs(checked, baseline.block)
    own_t2, own_q = _statistics(checked, sample)
    alpha, n, k = model.alpha_, model.n_rows_, len(model._model.variances)
    by_f = k * (n * n - 1) / (n * max(n - k, 1)) * special.fdtri(k, max(n - k, 1), 1 - alpha)
    traces = {"T²": _trace("T²", t2, max(by_f, _quantile(own_t2, alpha)))}
    if own_q.mean() > _ROUNDING * model._model.variances.sum():
        held_out = _held_out_q(sample, k)
        mean, variance = held_out.mean(), held_out.var(ddof=1)
        by_box = variance / (2 * mean) * special.chdtri(2 * mean**2 / variance, alpha)
        traces["Q"] = _trace("Q", q, max(by_box, _quantile(held_out, alpha)))
    return traces


@np.errstate(all="ignore")
def _inputs(checked: Checked, block: Block) -> Floats:
    return checked.model._scorer.transformed(checked.model.fitted_.in_main_mode(block)).numbers


@np.errstate(all="ignore")
def _statistics(checked: Checked, x: Floats) -> Floats:
    return np.array([each.sum(axis=1) for each in checked.model._model.contributions(x)])


def _held_out_q(x: Floats, n_components: int) -> Floats:
    """Rows lie too near a plane that was fitted to them or to their neighbours in time."""
    found = []
    for fold in np.array_split(np.arange(len(x)), min(N_FOLDS, len(x))):
        rest = np.delete(x, fold, axis=0)
        centre = rest.mean(axis=0)
        axes = np.linalg.svd(rest - centre, full_matrices=False)[2][:n_components]
        own = x[fold] - centre
        found.append(((own - own @ axes.T @ axes) ** 2).sum(axis=1))
    return np.concatenate(found)


def _quantile(own: Floats, alpha: float) -> float:
    """For rows with longer tails than the formulas assume, if there are enough to tell."""
    return float(np.quantile(own, 1 - alpha)) if alpha * len(own) >= _ENOUGH_BEYOND else 0.0


def _trace(name: str, values: Floats, limit: float) -> Trace:
    limit, values = float(limit), np.nan_to_num(values, nan=1e300, posinf=1e300)
    return Trace(name, values, Scale.around(0.0, limit, np.append(values, 1.1 * limit)), limit)
