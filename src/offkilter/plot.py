"""Plots. Each draws on the matplotlib Axes `ax`, or on a new figure's, and returns it.

The examples use the tables `good` and `today` that `help(offkilter.Detector)` makes.
"""

from offkilter.reporting.plots.bars import blame, gains, sn_ratios
from offkilter.reporting.plots.learning import latent_map, loss, roc
from offkilter.reporting.plots.regions import scatter, strip
from offkilter.reporting.plots.scores import control_chart, qq, score_distribution

__all__ = [
    "blame",
    "control_chart",
    "gains",
    "latent_map",
    "loss",
    "qq",
    "roc",
    "scatter",
    "score_distribution",
    "sn_ratios",
    "strip",
]
