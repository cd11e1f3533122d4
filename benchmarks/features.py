"""Time logs, drift, records, teaching and the report, each beside a script of other libraries.

Every job runs at two sizes, a factor of ten apart, which also shows how its time grows.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.ensemble import IsolationForest, RandomForestClassifier

import offkilter as ok
from benchmarks.cases import correlated_rows
from benchmarks.measuring import Work, duration, machine, measure

type Job = tuple[str, Work, str, Work | None]  # a name, ours, and the peer's name and work


@cache
def log(n_rows: int) -> pd.DataFrame:
    """Twenty sensors that follow their past, a row a minute."""
    x = signal.lfilter([1], [1, -0.7], correlated_rows(n_rows, 20), axis=0)
    times = pd.date_range("2026-01-01", periods=n_rows, freq="min")
    return pd.DataFrame(x).add_prefix("x").assign(time=times)


@cache
def ledger(n_rows: int) -> pd.DataFrame:
    """An item for every 20 rows, each with its own name and price. One name in 200 is wrong."""
    rng, n_items = np.random.default_rng(0), n_rows // 20
    item, quantity = rng.integers(n_items, size=n_rows), rng.integers(1, 20, n_rows)
    price = (rng.lognormal(3, 1, n_items)[item] * rng.lognormal(0, 0.05, n_rows)).round(2)
    name = np.where(rng.random(n_rows) < 0.005, rng.integers(n_items, size=n_rows), item)
    texts = {"item": [f"K{each:05}" for each in item], "name": [f"part {each}" for each in name]}
    return pd.DataFrame(texts).assign(
        price=price, quantity=quantity, amount=(price * quantity).round(2)
    )


def _autoregression_flags(good: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    """The errors of a VAR(2), on a chart of single rows and one of their moving average."""
    from statsmodels.tsa.api import VAR

    fit, x = VAR(good.drop(columns="time").to_numpy()).fit(2), new.drop(columns="time").to_numpy()
    errors = x[2:] - fit.intercept - x[1:-1] @ fit.coefs[0].T - x[:-2] @ fit.coefs[1].T
    white = pd.DataFrame(errors @ np.linalg.cholesky(np.linalg.inv(fit.sigma_u)))
    averages = white.ewm(alpha=0.1).mean()
    return np.maximum((white**2).sum(axis=1), 19 * (averages**2).sum(axis=1)) > stats.chi2.isf(
        0.005, 20
    )


def _stretches(good: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    rows = pd.Series(np.flatnonzero(_autoregression_flags(good, new)))
    return rows.groupby((rows.diff() > 5).cumsum()).agg(["min", "max"])


def _by_item(table: pd.DataFrame) -> np.ndarray:
    logs = np.log(table[["price", "quantity", "amount"]])
    groups = logs.groupby(table["item"])
    z = ((logs - groups.transform("median")) / groups.transform("std")).fillna(0)
    return IsolationForest(n_jobs=-1).fit(z).score_samples(z)


def _dirty_cells(table: pd.DataFrame) -> Any:
    usual = table.value_counts(["item", "name"]).reset_index().drop_duplicates("item")
    wrong_name = table["name"] != table["item"].map(usual.set_index("item")["name"])
    return (
        _by_item(table),
        wrong_name,
        abs(table["price"] * table["quantity"] - table["amount"]) > 0.01,
    )


def _half_space_trees(good: pd.DataFrame) -> Callable[[dict], float]:
    from river import anomaly, preprocessing

    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees()
    for row in good.drop(columns="time")[:500].to_dict("records"):
        model.learn_one(row)
    return model.score_one


def jobs(n: int, folder: Path) -> Iterator[Job]:
    good, new, x = log(2 * n)[:n], log(2 * n)[n:], correlated_rows(2 * n, 20)
    for method in ok.Auto, ok.Hotelling:
        name, make = method.__name__, partial(method, time="time")
        yield (
            f"{name}, fit and score a log",
            lambda make=make: make().fit(good).anomaly_score(new),
            "statsmodels VAR",
            partial(_autoregression_flags, good, new),
        )
        yield (
            f"{name}, fit and list episodes",
            lambda make=make: make().fit(good).episodes(new),
            "statsmodels VAR",
            partial(_stretches, good, new),
        )
    records = new[:100].drop(columns="time").to_dict("records")
    monitor, score = (
        ok.Auto(time="rows").fit(good.drop(columns="time")).monitor(),
        cache(partial(_half_space_trees, good)),
    )
    yield (
        "monitor, 100 rows one by one",
        lambda: [*map(monitor.check_record, records)],
        "river",
        lambda: [*map(score(), records)],
    )
    model = ok.Auto().fit(x[:n])
    yield (
        "drift",
        partial(model.drift, x[n:]),
        "SciPy's KS test",
        partial(stats.ks_2samp, x[:n], x[n:]),
    )
    table = ledger(n)
    yield (
        "many levels, fit and score",
        lambda: ok.Auto().fit(table).anomaly_score(table),
        "pandas and a forest",
        partial(_by_item, table),
    )
    yield (
        "rules and cells of a scan",
        partial(ok.scan, table, cells=True),
        "pandas and a forest",
        partial(_dirty_cells, table),
    )
    bad, labels = x[n : n + 10] + np.eye(20)[3] * 3, np.repeat([0, 1], [n, 10])
    forest = partial(RandomForestClassifier(n_jobs=-1).fit, np.vstack([x[:n], bad]), labels)
    yield (
        "teach ten faults, and score",
        lambda: model.teach(bad).anomaly_score(x[n:]),
        "a random forest",
        lambda: forest().predict_proba(x[n:]),
    )
    yield "report", partial(ok.report, model, x[n:], folder / "report.html"), "", None


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--rows", type=int, default=5000, help="of the smaller tables")
    sizes = (n := parser.parse_args().rows), 10 * n
    warnings.simplefilter("ignore")
    lines: dict[str, list[str]] = {}
    with TemporaryDirectory() as folder:
        for name, ours, peer, theirs in (job for n in sizes for job in jobs(n, Path(folder))):
            text = duration(seconds := measure(ours, 0.5).seconds)
            try:
                text += (
                    f", {measure(theirs, 0.5, warm=True).seconds / seconds:.2g}x" if theirs else ""
                )
            except ModuleNotFoundError as error:
                text += f" ({error.name} is not installed)"
            lines.setdefault(name, [peer]).append(text)
    print(
        machine(),
        "",
        f"| Job | Peer | {sizes[0]:,} rows | {sizes[1]:,} rows |",
        "|---" * 4 + "|",
        sep="\n",
    )
    print(*(f"| {name} | {' | '.join(cells)} |" for name, cells in lines.items()), sep="\n")


if __name__ == "__main__":
    main()
