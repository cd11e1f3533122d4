"""What a chart shows, whether it is drawn by matplotlib or in a page."""

from dataclasses import dataclass

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.detectors.base import Detector
from offkilter.explain.findings import Findings
from offkilter.reporting.scale import Scale, tick_text

SMALLEST_P = 1e-300
MOST_ROWS_JOINED = 400  # beyond this, a line through the rows is only a smear


@dataclass(frozen=True)
class Trace:
    """A value for each row, on an axis that suits them."""

    name: str
    values: Floats
    scale: Scale
    limit: float | None = None
    in_p_values: bool = False  # the values are then -log10 p
    levels: tuple[str, ...] = ()  # of a category, whose values count among these
    terms: str = ""  # what the values are, if not a column's own cells

    @classmethod
    def of_scores(cls, model: Detector, scores: Floats, limit: float) -> Trace:
        fitted = model.fitted_
        with np.errstate(all="ignore"):
            low, usual = fitted.scorer.to_statistic(
                fitted.distribution.score_at(-np.log([0.99, 0.1]))
            )
        sample = scores[:: len(scores) // 10_000 + 1]
        low = min(low, limit, *np.quantile(sample, [0.01] if len(sample) else []))
        # A cautious limit can lie so far out that a linear axis would flatten every normal row.
        high = min(limit, low + 8 * (usual - low)) if usual > low else limit
        shown = np.append(scores, limit + 0.1 * (limit - low))
        return cls("score", scores, Scale.around(low, high, shown), limit)

    @classmethod
    def of_p_values(cls, p_values: Floats, cut: float) -> Trace:
        values, limit = -np.log10(np.maximum(p_values, SMALLEST_P)), -np.log10(cut)
        scale = Scale.around(0.0, float(np.clip(limit, 2, 8)), np.append(values, 1.1 * limit))
        return cls("p-value", values, scale, limit, in_p_values=True)

    @classmethod
    def of_findings(cls, model: Detector, findings: Findings) -> Trace:
        """Scores where the limit on them decides the flags, and p-values where those do: under a
        false-discovery rate, and for fitted rows that are judged by their held-out scores."""
        if findings.fdr is not None:
            largest = findings.p_values[findings.flagged].max(initial=0.0)
            least_cut = findings.fdr / max(len(findings.scores), 1)
            return cls.of_p_values(findings.p_values, max(largest, least_cut))
        if np.array_equal(findings.flagged, findings.scores > findings.threshold):
            return cls.of_scores(model, findings.scores, findings.threshold)
        return cls.of_p_values(findings.p_values, findings.alpha)

    @classmethod
    def of_column(cls, name: str, values: Floats, mean: float, sd: float) -> Trace:
        return cls(name, values, Scale.around(mean - 3.5 * sd, mean + 3.5 * sd, values, (1, 1)))

    @property
    def beyond(self) -> Mask:
        assert self.limit is not None
        return self.values > self.limit

    @property
    def limit_text(self) -> str:
        assert self.limit is not None
        value = f"{10**-self.limit:.2g}" if self.in_p_values else f"{self.limit:.4g}"
        return f"limit {tick_text(float(value))}"

    def ticks(self, n: int = 7) -> dict[float, str]:
        if self.levels:
            return dict(enumerate(self.levels))
        if not self.in_p_values:
            return {value: tick_text(value) for value in self.scale.ticks(n)}
        powers = {round(value) for value in self.scale.ticks(n, least_step=1.0)}
        return {power: tick_text(10.0**-power) for power in sorted(powers) if 0 <= power <= 300}
