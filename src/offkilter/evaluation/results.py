"""What an evaluation found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from offkilter.arrays import Floats, Mask
from offkilter.evaluation.metrics import ROC_GRID, Ranking, chance_spread
lazy from offkilter.explain.notebook import comparison_html

MEASURES = (
    "roc_auc",
    "average_precision",
    "top_k_precision",
    "false_alarm_rate",
    "detection_rate",
    "seconds",
)
LOG_MEASURES = ("episodes_caught", "delay_rows", "false_episodes")
_LUCK = 0.05  # how often the best of several useless methods may seem to beat chance


def taught_name(method: str) -> str:
    return f"{method}, taught"


class Trial(NamedTuple):
    """One method on one draw."""

    measures: tuple[float, ...]  # in the order of MEASURES, and for a log of LOG_MEASURES
    roc: Floats
    chance_spread: float  # of the ROC AUC
    abnormal_share: float  # of the tested rows

    @classmethod
    def of(cls, scores: Floats, flagged: Mask, is_abnormal: Mask, seconds: float) -> Trial:
        ranking = Ranking(scores, is_abnormal)
        ranks = ranking.roc_auc(), ranking.average_precision(), ranking.top_k_precision()
        rates = float(flagged[~is_abnormal].mean()), float(flagged[is_abnormal].mean())
        chance = chance_spread(scores, is_abnormal), float(is_abnormal.mean())
        return cls((*ranks, *rates, seconds), ranking.roc(), *chance)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Methods measured against labels, all on the same draws.

    Attributes
    ----------
    trials : for each method that ran, its result on each draw
    failures : for each method that did not, the error that stopped it
    abnormal : the label values that were taken as abnormal
    n_normal, n_abnormal : how many rows have each kind of label
    set_aside : columns that no method saw, with the reason
    n_taught : how many abnormal rows were taught to the methods named like "Auto, taught"

    Example
    -------
    >>> table = pl.concat([good, good[:20] + 20])
    >>> label = [0] * 200 + [1] * 20
    >>> comparison = ok.compare(table, label, [ok.Hotelling(), ok.KNN()], n_draws=2)
    >>> comparison.draws.height, comparison.n_abnormal
    (4, 20)
    """

    trials: Mapping[str, Sequence[Trial]]
    failures: Mapping[str, Exception]
    abnormal: tuple[str, ...]
    n_normal: int
    n_abnormal: int
    set_aside: Mapping[str, str]
    n_taught: int = 0

    def _repr_html_(self) -> str:

        return comparison_html(self)

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of what was measured."""
        counts = [len(trials[0].measures) for trials in self.trials.values()]
        return (*MEASURES, *LOG_MEASURES)[: max(counts, default=len(MEASURES))]

    @property
    def draws(self) -> pl.DataFrame:
        """A row for each method and draw."""
        rows = [
            (method, draw, *trial.measures)
            for method, trials in self.trials.items()
            for draw, trial in enumerate(trials)
        ]
        schema = {"method": str, "draw": int} | dict.fromkeys(self.measures, float)
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def summary(self) -> pl.DataFrame:
        """A row for each method, best ROC AUC first: each measure's mean, then its `_sd`."""
        methods = _by_method(self.draws, self.measures)
        return methods.sort("roc_auc", descending=True, maintain_order=True)

    @property
    def gains(self) -> pl.DataFrame:
        """A row for each method that was taught: what that added to each measure, and its `_sd`."""
        measures = [name for name in self.measures if name != "seconds"]
        methods = [
            name for name in self.trials if self.n_taught and taught_name(name) in self.trials
        ]
        before, after = (
            self.draws.filter(pl.col("method").is_in(list(names)))
            for names in (methods, map(taught_name, methods))
        )
        changes = before.with_columns(after[name] - before[name] for name in measures)
        return _by_method(changes, measures)

    @property
    def roc(self) -> pl.DataFrame:
        """Each method's mean ROC curve, on one grid of false-positive rates."""
        curves = [np.mean([each.roc for each in trials], axis=0) for trials in self.trials.values()]
        return pl.DataFrame(
            {
                "method": pl.Series(
                    [name for name in self.trials for _ in ROC_GRID], dtype=pl.String
                ),
                "false_positive_rate": np.tile(ROC_GRID, len(curves)),
                "true_positive_rate": np.ravel(curves),
            }
        )

    @property
    def chance(self) -> dict[str, float]:
        """What guessing gives: `roc_auc`, both precisions, and `lucky_roc_auc`, which the best of
        this many useless methods passes one time in twenty."""
        trials = [trial for own in self.trials.values() for trial in own]
        if not trials:
            return {}
        # The draws share their rows, so their mean is taken to be no surer than one of them.
        spread = np.median([each.chance_spread for each in trials])
        lucky = 0.5 - special.ndtri(_LUCK / len(self.trials)) * spread
        share = float(np.mean([each.abnormal_share for each in trials]))
        precisions = dict.fromkeys(("average_precision", "top_k_precision"), share)
        return {"roc_auc": 0.5, "lucky_roc_auc": min(float(lucky), 1.0), **precisions}

    @property
    def best(self) -> str | None:
        """The method with the highest ROC AUC, or None if none beats chance."""
        if not self.trials:
            return None
        method, auc = self.summary.select("method", "roc_auc").row(0)
        return method if auc > self.chance["lucky_roc_auc"] else None

    def describe_best(self) -> str:
        """Which method ranks the rows best, or that none beats chance, in one line.

        Example
        -------
        >>> table = pl.concat([good, good[:20] + 20])
        >>> ok.evaluate(ok.Hotelling(), table, [0] * 200 + [1] * 20).describe_best()
        'Hotelling has a ROC AUC of 1.000.'
        """
        if not self.trials:
            return "No method ran."
        method, auc = self.summary.select("method", "roc_auc").row(0)
        if self.best is None:
            return (
                f"No method beats chance. The highest ROC AUC is {auc:.3f}; guessing gives 0.500, "
                f"and up to {self.chance['lucky_roc_auc']:.3f} by luck."
            )
        verb = "ranks the rows best, with" if len(self.trials) > 1 else "has"
        method += "," * (self.n_taught > 0 and method.endswith(taught_name("")))
        return f"{method} {verb} a ROC AUC of {auc:.3f}."

    def describe_gains(self) -> list[str]:
        """What teaching did, in a line for each method.

        Example
        -------
        >>> table = pl.concat([good, good[:20] + 20])
        >>> label = [0] * 200 + [1] * 20
        >>> ok.evaluate(ok.Hotelling(), table, label, n_draws=1, teach=5).describe_gains()[0][:34]
        'Hotelling, taught 5 abnormal rows:'
        """
        means = {row["method"]: row for row in self.summary.iter_rows(named=True)}

        def change(method: str, measure: str, style: str) -> str:
            before, after = (means[name][measure] for name in (method, taught_name(method)))
            return f"from {before:{style}} to {after:{style}}"

        return [
            f"{method}, taught {self.n_taught:,} abnormal row{'s' * (self.n_taught > 1)}: average "
            f"precision goes {change(method, 'average_precision', '.3f')}, detection "
            f"{change(method, 'detection_rate', '.0%')}, and false alarms "
            f"{change(method, 'false_alarm_rate', '.1%')}."
            for method in self.gains["method"]
        ]

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=140, float_precision=4):
            means = str(self.summary.select("method", *self.measures))
        failures = [f"{method} failed: {error}" for method, error in self.failures.items()]
        lines = [self.describe_best(), self.describe_labels(), means]
        return "\n".join([*lines, *self.describe_gains(), *failures])

    def describe_labels(self) -> str:
        """How the labels were read, in one line.

        Example
        -------
        >>> table = pl.concat([good, good[:20] + 20])
        >>> label = [0] * 200 + [1] * 20
        >>> "20 abnormal" in ok.evaluate(ok.Hotelling(), table, label).describe_labels()
        True
        """
        values = ", ".join(map(repr, self.abnormal))
        return f"{self.n_abnormal:,} abnormal rows (labelled {values}), {self.n_normal:,} normal"


def _by_method(draws: pl.DataFrame, measures: Sequence[str]) -> pl.DataFrame:
    statistics = [
        statistic
        for name in measures
        for statistic in (pl.mean(name), pl.std(name).alias(f"{name}_sd"))
    ]
    return draws.group_by("method", maintain_order=True).agg(statistics)
