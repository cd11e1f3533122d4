"""What the report of a comparison says."""

from typing import Any

import numpy as np
from scipy import special

from offkilter.evaluation.results import Comparison
from offkilter.reporting.palette import line_styles


def comparison_page(comparison: Comparison) -> dict[str, Any]:
    methods, roc = comparison.summary.to_dicts(), comparison.roc
    for method, (colour, dashes) in zip(methods, line_styles(len(methods)), strict=True):
        curve = roc.filter(method=method["method"]).drop("method").rows()
        points = " ".join(f"{100 * x:.4g},{100 * (1 - y):.4g}" for x, y in [(0, 0), *curve])
        method.update(colour=colour, dashes=" ".join(str(2 * n) for n in dashes), points=points)
    return {
        "comparison": comparison,
        "methods": methods,
        "chance": comparison.chance,
        "n_draws": max(map(len, comparison.trials.values()), default=0),
        "level": [each["method"] for each in methods[1:] if _level(comparison, methods[0], each)],
    }


def _level(comparison: Comparison, best: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether the best method's lead over the shared draws may be chance, by a paired t-test."""
    first, second = (
        comparison.draws.filter(method=each["method"])["roc_auc"] for each in (best, other)
    )
    leads = (first - second).to_numpy()
    if len(leads) < 2:
        return False
    error = leads.std(ddof=1) / np.sqrt(len(leads))
    return bool(leads.mean() <= special.stdtrit(len(leads) - 1, 0.975) * error)
