"""Plots. Each draws on the matplotlib Axes `ax`, or on a new figure's, and returns it.

The examples use the tables `good` and `today` that `help(offkilter.Detector)` makes.
"""

from offkilter.reporting.plots.bars import blame, gains, sn_ratios
from offkilter.reporting.plots.episodes import episode, episodes
from offkilter.reporting.plots.learning import latent_map, loss, roc
from offkilter.reporting.plots.process_charts import mewma_chart, q_chart, t2_chart
from offkilter.reporting.plots.records import cells, reasons
from offkilter.reporting.plots.regions import scatter, strip
from offkilter.reporting.plots.scores import control_chart, qq, score_distribution
from offkilter.reporting.plots.whole_table import drift, sensitivity

__all__ = [
    "blame",
    "cells",
    "control_chart",
    "drift",
    "episode",
    "episodes",
    "gains",
    "latent_map",
    "loss",
    "mewma_chart",
    "q_chart",
    "qq",
    "reasons",
    "roc",
    "scatter",
    "score_distribution",
    "sensitivity",
    "sn_ratios",
    "strip",
    "t2_chart",
]
