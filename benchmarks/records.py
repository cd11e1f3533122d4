"""Accuracy on records and with context: `python -m benchmarks.records [part ...]`."""

import argparse
import json
import warnings

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import offkilter as ok
from benchmarks import DATA
from benchmarks.accuracy import split
from offkilter.detectors.scanning import fit_scan

N_PLANTED = 200


def context() -> None:
    """Values that are wrong only for their context."""
    figures = []
    for name, given in sorted(json.loads((DATA / "context" / "given.json").read_text()).items()):
        table = pl.read_csv(DATA / "context" / f"{name}.csv", infer_schema_length=None)
        is_abnormal = table.drop_in_place("anomaly").to_numpy() == 1
        train, test = split(is_abnormal, 0)
        model = ok.Auto(given=given).fit(table[train])
        scores, labels = model.anomaly_score(table[test]), is_abnormal[test]
        alarms = (scores > model.threshold_)[~labels].mean()
        figures.append((average_precision_score(labels, scores), alarms))
        print(f"  {name}: AP {figures[-1][0]:.3f}, false alarms {alarms:.1%}")
    print("  mean: AP {:.3f}, false alarms {:.1%}".format(*np.mean(figures, axis=0)))


def turbine() -> None:
    """Fitted on the first quarter of the year, and checked on the warmest 1,500 hours."""
    table = pl.read_csv(DATA / "process" / "gas_turbine.csv")
    ambient, winter = table.columns[:3], table[:1850]
    summer = table[1850:].filter(pl.col(ambient[0]).rank("ordinal", descending=True) <= 1500)
    for given in (None, ambient):
        flagged = ok.Auto(given=given).fit(winter).check(summer)["flagged"]
        print(f"  given={given}: {flagged.mean():.1%} flagged")


def invoices(name: str) -> pl.DataFrame:
    table = ok.read_table(DATA / "records" / f"{name}.csv.gz")
    return table.filter(pl.col("Quantity") > 0, pl.col("UnitPrice") > 0)


def retail() -> None:
    """January and February against March, with slips in items that have 20 training rows."""
    good, march, rng = (
        invoices("retail_jan_feb"),
        invoices("retail_march"),
        np.random.default_rng(0),
    )
    model = ok.Auto().fit(good)
    common = good.filter(pl.len().over("StockCode") >= 20)
    rows = march.filter(pl.col("StockCode").is_in(common["StockCode"].implode())).sample(
        N_PLANTED, seed=0
    )
    items = common.unique("StockCode", maintain_order=True)
    others = [
        rng.choice(items.filter(pl.col("StockCode") != own)["Description"])
        for own in rows["StockCode"]
    ]
    price = pl.col("UnitPrice")
    slips = {
        "price x10": price * 10,
        "price /100": price / 100,
        "negative price": -price,
        "3 a.m.": pl.col("InvoiceDate").dt.replace(hour=3),
        "another item's description": pl.lit(pl.Series("Description", others, pl.String)),
    }
    _planted(model, march, rows, slips)


def taxis() -> None:
    table = ok.read_table(DATA / "records" / "taxis.csv").sort("pickup")
    good, later = table[:4000], table[4000:]
    slips = {
        "drop-off before pick-up": (pl.col("pickup") - pl.duration(minutes=9)).alias("dropoff"),
        "drop-off a day late": pl.col("dropoff") + pl.duration(days=1),
        "a date in 1970": pl.col("dropoff").dt.replace(year=1970),
        "total 10 too high": pl.col("total") + 10,
        "total 5 too low": pl.col("total") - 5,
        "total x2": pl.col("total") * 2,
    }
    _planted(ok.Auto().fit(good), later, later.sample(N_PLANTED, seed=0), slips)


def _planted(model: ok.Auto, healthy: pl.DataFrame, rows: pl.DataFrame, slips: dict) -> None:
    print(f"  healthy rows flagged: {model.check(healthy)['flagged'].mean():.1%}")
    for label, slip in slips.items():
        findings, column = model.findings(rows.with_columns(slip)), slip.meta.output_name()
        named = sum(findings.blamed(row)[:1] == [column] for row in findings.reasons) / len(rows)
        print(
            f"  {label}: {findings.flagged.mean():.1%} flagged, {named:.1%} naming {column} first"
        )


def hospital() -> None:
    dirty, clean = (DATA / "records" / f"hospital_{name}.csv" for name in ("dirty", "clean"))
    texts = [pl.read_csv(path, infer_schema=False) for path in (dirty, clean)]
    wrong = {
        (row, texts[0].columns[at])
        for row, at in np.argwhere(texts[0].to_numpy() != texts[1].to_numpy()).tolist()
    }
    model = fit_scan(ok.read_table(dirty))
    rows = set(np.flatnonzero(model.check()["flagged"]).tolist())
    cells = set(model.cells().select("row", "column").rows())
    for label, found, true in (("rows", rows, {row for row, _ in wrong}), ("cells", cells, wrong)):
        hits = len(found & true)
        print(
            f"  {label}: precision {hits / len(found):.3f}, recall {hits / len(true):.3f}, "
            f"F1 {2 * hits / (len(found) + len(true)):.3f}"
        )


PARTS = {part.__name__: part for part in (context, turbine, retail, taxis, hospital)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Untuned Auto on records, at alpha = 1%.")
    parser.add_argument("parts", nargs="*", choices=PARTS)
    warnings.simplefilter("ignore", ok.OffkilterWarning)
    for name in parser.parse_args().parts or PARTS:
        print(name)
        PARTS[name]()


if __name__ == "__main__":
    main()
