"""False all-clears and floods of false alarms: `python -m benchmarks.verdict --help`."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

import offkilter as ok
from benchmarks import DATA, simulated
from benchmarks.accuracy import oddbench_tables
from benchmarks.simulated import Rng

type Make = Callable[[], Any]
type Figures = Iterator[tuple[str, float]]  # those of the same name are averaged


def flagged(model: Any, table: Any) -> float:
    return float(np.mean(model.predict(table) == -1))


def dirty(make: Make, rng: Rng) -> Figures:
    kinds, shapes = ("units", "code", "slips", "stretch"), ((200, 3), (500, 8), (2000, 20))
    for kind, (n, width), share, _ in product(kinds, shapes, (0.02, 0.05), range(5)):
        draw = simulated.measurements(rng, width)
        train, wrong = simulated.damaged(rng, draw(n), kind, share)
        model, new = make().fit(train), draw(500)
        yield "false alarms", flagged(model, new)
        new[:, 0] += 7 * new[:, 0].std()
        yield f"{kind}: 7 sd faults caught", flagged(model, new)
        yield f"{kind}: wrong rows named", np.isin(wrong, model.set_apart_["row"]).mean()


def rare_mode(make: Make, rng: Rng) -> Figures:
    for share, n_moved, _ in product((0.02, 0.05), (1, 3), range(10)):
        draw = simulated.measurements(rng, 6)
        train = draw(1000)
        step = train.std(axis=0) * (np.arange(6) < n_moved)
        model = make().fit(train + 20 * step * (rng.random((1000, 1)) < share))
        yield "rows like it flagged", flagged(model, draw(500) + 20 * step)
        yield "rows in the gap flagged", flagged(model, draw(500) + 7 * step)


def heavy_tails(make: Make, rng: Rng) -> Figures:
    tails = (lambda size: rng.standard_t(3, size)), (lambda size: rng.lognormal(size=size))
    for tail, n, _ in product(tails, (150, 1000), range(15)):
        model = make().fit(tail((n, 6)))
        yield "false alarms", flagged(model, tail((2000, 6)))
        yield "rows set apart", len(model.set_apart_) / n


def few_rows(make: Make, rng: Rng) -> Figures:
    for _, train, test, is_abnormal in oddbench_tables():
        train, new = train[:150], test[~is_abnormal][:1000]
        if not np.ptp(train, axis=0).any():
            continue
        model, spread = make().fit(train), train.std(axis=0)
        yield "false alarms", flagged(model, new)
        far = np.maximum(train.mean(axis=0) + 10 * spread, train.max(axis=0) + 3 * spread)
        columns = rng.choice(np.flatnonzero(np.ptp(train, axis=0)), len(new))
        new[np.arange(len(new)), columns] = far[columns]
        yield "far cells caught", flagged(model, new)


def lenses(make: Make, rng: Rng) -> Figures:
    table = pl.read_csv(DATA / "process" / "lenses.csv", separator=";", infer_schema_length=None)
    good, waste = (table.filter(quality=k).drop("quality") for k in (3, 1))
    for _ in range(10):
        rows = rng.permutation(len(good))
        model = make().fit(good[np.sort(rows[:155])])
        yield "waste parts caught", flagged(model, waste)
        yield "false alarms", flagged(model, good[rows[155:]])


def discovery(make: Make, rng: Rng) -> Figures:
    for width, _ in product((3, 10, 20), range(20)):
        train, new = rng.normal(size=(2, 1000, width))
        model = make().fit(train)
        yield "clean tables with a flag", model.check(new, fdr=0.05)["flagged"].any()
        new[0, 0] = 10
        yield "lone 10 sd cell found", model.check(new, fdr=0.05)["flagged"][0]


def lots(make: Make, rng: Rng) -> Figures:
    for (n_lots, size), _ in product(((100, 5), (25, 20), (10, 50)), range(10)):
        model = make().fit(simulated.lots(rng, n_lots, size))
        yield f"{n_lots} lots: false alarms", flagged(model, simulated.lots(rng, 400, 5, 1000))


def wander(make: Make, rng: Rng) -> Figures:
    for memory, _ in product((0.9, 0.99), range(40)):
        train, new = np.split(simulated.wandering(rng, 3600, 4, memory), [600])
        model = make().fit(train)
        yield f"AR(1) {memory}: false alarms", flagged(model, new)
        new[:, 0] += 7
        yield f"AR(1) {memory}: 7 sd faults caught", flagged(model, new)


def decimals(make: Make, rng: Rng) -> Figures:
    for has_total, n_decimals, _ in product((False, True), (1, 2), range(8)):
        x = simulated.measurements(rng, 6, noise=0.02)(2000)
        x = np.column_stack([x, x[:, :3].sum(axis=1)]) if has_total else x
        yield "simulated: false alarms", flagged(make().fit(x[:1000]), x[1000:].round(n_decimals))
    for folder, name in (("batadal", "normal.csv"), ("process", "gas_turbine.csv")):
        table = pl.read_csv(DATA / folder / name, infer_schema_length=None)
        x = rng.permutation(table.select(pl.selectors.numeric()).to_numpy())
        yield f"{folder}: false alarms", flagged(make().fit(x[:4000]), x[4000:].round(2))


def blanks(make: Make, rng: Rng) -> Figures:
    for width, share, _ in product((5, 12, 30), (0.1, 0.3, 0.5), range(4)):
        draw = simulated.measurements(rng, width)
        model = make().fit(simulated.with_blanks(rng, draw(500), share))
        for name, left in (("no", 0), ("a third of the", share / 3), ("as many", share)):
            new = simulated.with_blanks(rng, draw(1000), left)
            new = new[~np.isnan(new).all(axis=1)]
            yield f"{share:.0%} in training, {name} blanks: false alarms", flagged(model, new)


def scan(make: Make, rng: Rng) -> Figures:
    for _, train, _, _ in oddbench_tables():
        yield "clean OddBench rows flagged", ok.scan(train, detector=make())["flagged"].mean()
    for rate, n, _ in product((0.02, 0.1, 0.5), (300, 2000), range(10)):
        result = ok.scan(rng.poisson(rate, (n, 5)), detector=make(), fdr=0.05)
        yield "clean rare counts, fdr 5%: tables with a flag", result["flagged"].any()


def drift(make: Make, rng: Rng) -> Figures:
    for width, _ in product((3, 10, 30), range(20)):
        draw = simulated.measurements(rng, width)
        model, new = make().fit(draw(500)), draw(300)
        new[:, 0] += 0.7 * new[:, 0].std()
        yield "0.7 sd shift in 300 rows found", model.drift(new)["flagged"][0]
    model, new = make().fit(rng.normal(size=(20_000, 5))), rng.normal(0.05, 1.02, (1_000_000, 5))
    yield "trivial change in a million rows flagged", model.drift(new)["flagged"].any()


def normal_tables(make: Make, rng: Rng) -> Figures:
    def judged(name: str, train: Any, tables: list[Any]) -> Figures:
        model = make().fit(train)
        # Where training rows were taken for faults, more like them are rightly called abnormal.
        name += ", with rows set apart" * (name == "OddBench" and len(model.set_apart_) > 0)
        for table in tables:
            yield f"{name}: drift flagged", model.drift(table)["flagged"].any()
            yield (
                f"{name}: called abnormal",
                model.findings(table, reasons=False).verdict == "abnormal",
            )

    sizes = (20, 100, 300, 2000)
    for n, _ in product((100, 1000), range(20)):
        for name, draw in (
            ("normal", rng.standard_normal),
            ("skewed", partial(rng.lognormal, 0, 1)),
        ):
            yield from judged(name, draw((n, 6)), [draw((m, 6)) for m in sizes * 2])
    for memory, _ in product((0.5, 0.9, 0.99), range(60)):
        train, *new = np.split(
            simulated.wandering(rng, 3020, 4, memory), np.cumsum([600, *sizes[:-1]])
        )
        yield from judged(f"AR(1) {memory}", train, new)
    for (n_lots, size), _ in product(((100, 5), (25, 20)), range(20)):
        new = [simulated.lots(rng, count, size, 1000) for count in (1, 5, 20, 100)]
        yield from judged("lots", simulated.lots(rng, n_lots, size), new)
    for _, train, test, is_abnormal in oddbench_tables():
        rows = rng.permutation(test[~is_abnormal])
        yield from judged("OddBench", rng.permutation(train), [rows[:m] for m in sizes])


CASES = {
    case.__name__: case
    for case in (
        *(dirty, rare_mode, heavy_tails, few_rows, lenses, discovery),
        *(lots, wander, decimals, blanks, scan, drift, normal_tables),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="False all-clears and floods, at alpha = 1%.")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--method", default="Auto")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Case | Measure | Mean |\n|---|---|---|")
    for name in options.cases:
        figures, rng = defaultdict(list), np.random.default_rng(options.seed)
        for measure, value in CASES[name](getattr(ok, options.method), rng):
            figures[measure].append(value)
        for measure, values in figures.items():
            print(f"| {name} | {measure} | {np.mean(values):.2%} |", flush=True)


if __name__ == "__main__":
    main()
