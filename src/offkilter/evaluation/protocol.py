"""How a detector is fitted and tested, draw after draw."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from offkilter import progress
from offkilter.detectors.base import Detector
from offkilter.detectors.parameters import require_choice, require_count
from offkilter.errors import OffkilterError
from offkilter.evaluation.labelled import Labelled
from offkilter.evaluation.results import Trial, taught_name
from offkilter.evaluation.splits import Split, one_class_split, split_by_time, with_earlier_faults
from offkilter.evaluation.trials import try_on_new_rows, try_on_own_rows

_WARM_UP_ROWS = 200


@dataclass(frozen=True)
class Protocol:
    fit_on: str
    n_draws: int
    train_size: float
    max_normal: int | None
    max_abnormal: int | None
    random_state: int
    teach: int | None = None

    def __post_init__(self) -> None:
        require_choice("fit_on", self.fit_on, ("normal", "all"))
        require_count("n_draws", self.n_draws)
        require_count("random_state", self.random_state, least=0)
        for name in "max_normal", "max_abnormal", "teach":
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        if self.teach and self.fit_on == "all":
            raise OffkilterError(
                "teach= (--teach) is tested on rows that the model has not seen, and "
                "fit_on='all' (--fit-on all) leaves none. Give only one of the two."
            )

    def split(self, data: Labelled, draw: int) -> Split:
        is_abnormal = data.labels.is_abnormal
        if self.fit_on == "all":
            return Split(np.arange(len(is_abnormal)), np.arange(len(is_abnormal)))
        seed = self.random_state + draw
        if data.order is None:
            sizes = self.train_size, self.max_normal, self.max_abnormal, self.teach
            return one_class_split(is_abnormal, seed, *sizes)
        split = split_by_time(is_abnormal, data.order, self.train_size)
        if self.teach:
            return with_earlier_faults(split, is_abnormal, data.order, self.teach, seed)
        return split

    def run(self, name: str, detector: Detector, data: Labelled) -> dict[str, list[Trial]]:
        """The method's trials under its name, and those of its taught models under theirs."""
        trials = []
        with progress.task(name, self.n_draws) as advance:
            _warm_up(detector, data.features[self.split(data, 0).train[:_WARM_UP_ROWS]])
            for draw in range(self.n_draws):
                trials.append(self._try(_for_draw(detector, draw), data, self.split(data, draw)))
                advance(1)
        names = name, taught_name(name)
        return dict(zip(names, map(list, zip(*trials, strict=True)), strict=False))

    def _try(self, detector: Detector, data: Labelled, split: Split) -> list[Trial]:
        features, is_abnormal = data.features, data.labels.is_abnormal[split.test]
        if self.fit_on == "all":
            return [try_on_own_rows(detector, features, is_abnormal)]
        steps = [partial(detector.fit, features[split.train])]
        if split.taught is not None:
            # The rows of a log come with all before the test, which are their past.
            shown = split.taught if data.order is None else data.order[: -len(split.test)]
            steps.append(partial(detector.teach, np.isin(shown, split.taught), X=features[shown]))
        test, is_log = features[split.test], data.order is not None
        return [try_on_new_rows(learn, test, is_abnormal, is_log) for learn in steps]


def _for_draw(detector: Detector, draw: int) -> Detector:
    fresh = clone(detector)
    if isinstance(fresh.random_state, Integral):
        fresh.set_params(random_state=int(fresh.random_state) + draw)
    return fresh


def _warm_up(detector: Detector, rows: Any) -> None:
    """Load the compiled code untimed. Whatever goes wrong here is for the real draws to report."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        clone(detector).fit(rows).anomaly_score(rows)
