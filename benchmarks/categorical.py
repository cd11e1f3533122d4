"""The categorical models on public tables: `python -m benchmarks.categorical [protocol ...]`.

Each protocol fits a few normal rows. False alarms are given at alpha 1% and 10%, and the last
column is LatentGaussian's lead in AUC over that line's method, with its paired standard error.
"""

import argparse
from typing import NamedTuple

import numpy as np
import polars as pl

import offkilter as ok
from benchmarks import DATA
from offkilter.evaluation.metrics import Ranking
from offkilter.evaluation.splits import one_class_split

METHODS = {
    "LatentGaussian": lambda: ok.LatentGaussian(),
    "NaiveBayes, dcm": lambda: ok.NaiveBayes(),
    "NaiveBayes, multinomial": lambda: ok.NaiveBayes(model="multinomial"),
}
SWAPPED_CELLS = 3


class Protocol(NamedTuple):
    table: str
    n_draws: int
    n_train: int
    n_normal: int | None = None
    n_abnormal: int | None = None
    swap: bool = False  # the abnormal rows are normal ones with a few cells from other rows


PROTOCOLS = {
    "mushroom": Protocol("mushroom", 5, 300, 3600, 400),
    "spect": Protocol("spect", 50, 20, 35, 4),
    "swap": Protocol("mushroom", 5, 300, 3500, 400, swap=True),
    "voting": Protocol("voting", 20, 133),
    "solar_flare": Protocol("solar_flare", 10, 511),
    "car": Protocol("car", 5, 831),
    "bank": Protocol("bank", 3, 4000, 6000, 2000),
}


def read(protocol: Protocol) -> pl.DataFrame:
    return pl.read_csv(DATA / "categorical" / f"{protocol.table}.csv", infer_schema=False)


def draw(protocol: Protocol, table: pl.DataFrame, seed: int):
    """The training rows, the test rows, and which of those are abnormal."""
    features, is_abnormal = table.drop("anomaly"), (table["anomaly"] == "1").to_numpy()
    _, _, n_train, n_normal, n_abnormal, swap = protocol
    if not swap:
        train, test, _ = one_class_split(is_abnormal, seed, n_train, n_normal, n_abnormal)
        return features[train], features[test], is_abnormal[test]
    train, test, _ = one_class_split(is_abnormal, seed, n_train, n_normal + n_abnormal, 0)
    cells, rng = features.to_numpy(), np.random.default_rng(seed)
    normal, rows = set(map(tuple, cells[~is_abnormal])), cells[test]
    for row, original in zip(rows[n_normal:], cells[test[n_normal:]], strict=True):
        while tuple(row) in normal:
            columns = rng.choice(len(row), SWAPPED_CELLS, replace=False)
            row[:] = original
            row[columns] = cells[rng.choice(train, SWAPPED_CELLS), columns]
    swapped = pl.DataFrame(rows.tolist(), features.schema, orient="row")
    return features[train], swapped, np.arange(len(rows)) >= n_normal


def measure(detector, train, test, is_abnormal) -> list[float]:
    """AUC, top-k precision, and the shares of normal rows flagged at 1% and at 10%."""
    ranking = Ranking(detector.fit(train).anomaly_score(test), is_abnormal)
    p = detector.p_value(test)[~is_abnormal]
    return [ranking.roc_auc(), ranking.top_k_precision(), np.mean(p < 0.01), np.mean(p < 0.1)]


def run(protocol: Protocol, seeds: range) -> dict[str, np.ndarray]:
    """For each method, draws x measures."""
    table = read(protocol)
    draws = [draw(protocol, table, seed) for seed in seeds]
    return {
        name: np.array([measure(make(), *each) for each in draws]) for name, make in METHODS.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="*", help=f"any of {', '.join(PROTOCOLS)}; default all")
    parser.add_argument("--first-seed", type=int, default=0, help="for fresh draws")
    parser.add_argument("--draws", type=int, help="in place of each protocol's own number")
    options = parser.parse_args()
    if unknown := set(options.protocols) - set(PROTOCOLS):
        parser.error(f"no protocol is named {min(unknown)}")
    if not (DATA / "categorical").is_dir():
        parser.error(f"{DATA} has no folder categorical; set OFFKILTER_DATA")

    print("| Protocol | Method | AUC | Top-k | Alarms at 1% | At 10% | LatentGaussian's lead |")
    print("|---|---|---|---|---|---|---|")
    for name in options.protocols or PROTOCOLS:
        n_draws = options.draws or PROTOCOLS[name].n_draws
        results = run(PROTOCOLS[name], range(options.first_seed, options.first_seed + n_draws))
        for method, measures in results.items():
            auc, top_k, at_1, at_10 = measures.mean(axis=0)
            leads = results["LatentGaussian"][:, 0] - measures[:, 0]
            error = leads.std() / np.sqrt(max(n_draws - 1, 1))
            lead = "" if method == "LatentGaussian" else f"{leads.mean():+.4f} ± {error:.4f}"
            figures = f"{auc:.4f} | {top_k:.2f} | {at_1:.2%} | {at_10:.1%}"
            print(f"| {name} | {method} | {figures} | {lead} |", flush=True)


if __name__ == "__main__":
    main()
