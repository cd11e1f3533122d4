"""What ten confirmed faults gain, on OddBench: `python -m benchmarks.teaching`."""

import argparse
import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score

import offkilter as ok
from benchmarks.accuracy import oddbench_tables

N_TAUGHT, N_WRONG, FEWEST_FAULTS = 10, 2, 30


def trial(
    train: np.ndarray, test: np.ndarray, is_abnormal: np.ndarray, seed: int, peer: bool
) -> dict:
    """The taught rows, right or wrong, are left out of the test."""
    rng = np.random.default_rng(seed)
    bad = rng.choice(np.flatnonzero(is_abnormal), N_TAUGHT, replace=False)
    wrong = rng.choice(np.flatnonzero(~is_abnormal), N_WRONG, replace=False)
    rest = np.delete(np.arange(len(test)), [*bad, *wrong])
    rows, labels, untaught = test[rest], is_abnormal[rest], ok.Auto().fit(train)
    models = {
        "untaught": untaught,
        "taught": untaught.teach(bad=test[bad]),
        "two wrong": untaught.teach(bad=test[[*bad[N_WRONG:], *wrong]]),
    }
    figures = {}
    for name, model in models.items():
        scores = model.anomaly_score(rows)
        flagged = scores > model.threshold_
        figures[name] = (
            average_precision_score(labels, scores),
            flagged[labels].mean(),
            flagged[~labels].mean(),
        )
    if peer:
        known = np.repeat([0, 1], [len(train), N_TAUGHT])
        forest = RandomForestClassifier(random_state=seed, n_jobs=-1).fit(
            np.vstack([train, test[bad]]), known
        )
        figures["random forest"] = (
            average_precision_score(labels, forest.predict_proba(rows)[:, 1]),
            np.nan,
            np.nan,
        )
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", type=int, choices=(0, 1), help="only the even or the odd tables")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ok.OffkilterWarning)
    tables = [each[1:] for each in oddbench_tables() if each[3].sum() >= FEWEST_FAULTS]
    tables = tables if options.half is None else tables[options.half :: 2]
    trials = [trial(*each, options.seed, not options.no_peer) for each in tables]
    print(f"{len(trials)} tables")
    for name in trials[0]:
        precision, caught, alarms = np.mean([each[name] for each in trials], axis=0)
        rates = "" if np.isnan(caught) else f", caught {caught:.1%}, false alarms {alarms:.2%}"
        print(f"  {name}: AP {precision:.4f}{rates}")


if __name__ == "__main__":
    main()
