"""The two statistics of principal-component monitoring, each with a limit of its own."""

import numpy as np
from scipy import special

from offkilter.arrays import Floats
from offkilter.reporting.checked import Checked
from offkilter.reporting.scale import Scale
from offkilter.reporting.traces import Trace
from offkilter.tables.rows import Rows

_ROUNDING = 1e-9  # of the variance that was kept
_ENOUGH_BEYOND = 5


def component_traces(checked: Checked) -> dict[str, Trace]:
    """T² and Q of a `PCA`. There is no Q where the components leave nothing out, and neither
    where the model was saved without a sample of its training rows."""
    model = checked.model
    if (baseline := model.fitted_.baseline) is None:
        return {}
    (t2, q), (own_t2, own_q) = (
        _statistics(checked, rows) for rows in (checked.seen, Rows(*baseline.block))
    )
    alpha, n, k = model.alpha_, model.n_rows_, len(model._model.variances)
    spare = max(n - k, 1)
    by_f = k * (n * n - 1) / (n * spare) * special.fdtri(k, spare, 1 - alpha)
    traces = {"T²": _trace("T²", t2, max(by_f, _quantile(own_t2, alpha)))}
    if own_q.mean() > _ROUNDING * model._model.variances.sum() and own_q.var() > 0:
        # The components were fitted to these rows, so new rows lie further from their plane.
        own_q = own_q * (n + k + 1) / max(spare - 1, 1)
        mean, variance = own_q.mean(), own_q.var(ddof=1)
        by_box = variance / (2 * mean) * special.chdtri(2 * mean**2 / variance, alpha)
        traces["Q"] = _trace("Q", q, max(by_box, _quantile(own_q, alpha)))
    return traces


@np.errstate(all="ignore")
def _statistics(checked: Checked, rows: Rows) -> Floats:
    model, fitted = checked.model, checked.model.fitted_

    def of_part(part: slice) -> list[Floats]:
        x = model._scorer.transformed(fitted.in_main_mode(rows.block(part))).numbers
        return [each.sum(axis=1) for each in model._model.contributions(x)]

    return np.hstack([of_part(part) for part in fitted.chunks(len(rows))])


def _quantile(own: Floats, alpha: float) -> float:
    """For rows with longer tails than the formulas assume, if there are enough to tell."""
    return float(np.quantile(own, 1 - alpha)) if alpha * len(own) >= _ENOUGH_BEYOND else 0.0


def _trace(name: str, values: Floats, limit: float) -> Trace:
    limit, values = float(limit), np.nan_to_num(values, nan=1e300, posinf=1e300)
    return Trace(name, values, Scale.around(0.0, limit, np.append(values, 1.1 * limit)), limit)
