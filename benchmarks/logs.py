"""Accuracy on logs, with no look ahead and no point adjustment: `python -m benchmarks.logs`."""

import argparse
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import offkilter as ok
from benchmarks import DATA, simulated

type Make = Callable[..., Any]


def pooled(flags: list[np.ndarray], labels: list[np.ndarray]) -> tuple[str, float, float]:
    flagged, is_abnormal = np.concatenate(flags), np.concatenate(labels)
    f1 = 2 * (flagged & is_abnormal).sum() / (flagged.sum() + is_abnormal.sum())
    return "F1", f1, flagged[~is_abnormal].mean()


def skab(make: Make) -> tuple[str, float, float]:
    flags, labels = [], []
    for path in sorted((DATA / "skab").glob("*_*.csv")):
        table = ok.read_table(path)
        rows = table.drop("anomaly", "changepoint")
        flags.append(make(time="auto").fit(rows[:400]).predict(rows[400:]) == -1)
        labels.append(table["anomaly"].to_numpy()[400:] == 1)
    return pooled(flags, labels)


def batadal(make: Make) -> tuple[str, float, float]:
    good, new = (ok.read_table(DATA / "batadal" / name) for name in ("normal.csv", "attacks.csv"))
    model = make(time="auto").fit(good.drop("ATT_FLAG", strict=False))
    return pooled([model.predict(new) == -1], [new["ATT_FLAG"].to_numpy() == 1])


def tep(make: Make) -> tuple[str, float, float]:
    model = make(time="rows").fit(pl.read_csv(DATA / "tep" / "normal_train.csv"))
    faults = [model.predict(pl.read_csv(path))[160:] for path in (DATA / "tep").glob("fault_*")]
    normal = model.predict(pl.read_csv(DATA / "tep" / "normal_test.csv"))
    return "detection", np.mean(np.array(faults) == -1), np.mean(normal == -1)


def servers(make: Make) -> tuple[str, float, float]:
    figures = []
    for path in sorted((DATA / "servers").glob("*.npz")):
        with np.load(path) as arrays:
            model, is_abnormal = make(time="rows").fit(arrays["train"]), arrays["y"] == 1
            scores = model.anomaly_score(arrays["test"])
        false_alarms = np.mean(scores[~is_abnormal] > model.threshold_)
        figures.append([average_precision_score(is_abnormal, scores), false_alarms])
    return "average precision", *np.mean(figures, axis=0)


def healthy(make: Make) -> tuple[str, float, float]:
    """Simulated processes with short, long and very long memories."""
    rng, verdicts, rates = np.random.default_rng(0), [], []
    for memory, _ in product((0, 0.9, 0.99), range(40)):
        good, *new = np.split(simulated.wandering(rng, 4000, 4, memory), [1000, 1100, 1400, 2000])
        model = make(time="rows").fit(good)
        found = [model.findings(each, reasons=False) for each in new]
        verdicts += [each.verdict == "abnormal" for each in found]
        rates += [each.flagged.mean() for each in found]
    return "share of tables called abnormal", np.mean(verdicts), np.mean(rates)


SUITES = {suite.__name__: suite for suite in (skab, batadal, tep, servers, healthy)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Accuracy on logs, at alpha = 1%.")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--method", default="Auto")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Data | Measure | Result | False alarms |\n|---|---|---|---|")
    for name in options.suites:
        measure, value, false_alarms = SUITES[name](getattr(ok, options.method))
        print(f"| {name} | {measure} | {value:.3f} | {false_alarms:.1%} |", flush=True)


if __name__ == "__main__":
    main()
