"""Time every detector on many shapes and kinds of input, each beside its fastest peer.

Prints a table of ratios. With --save, also writes every time and memory figure, and a chart.
"""

import argparse
import warnings
from pathlib import Path

import polars as pl

from benchmarks.measuring import machine, measure
from benchmarks.wide_cells import METHODS, Cell, cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"some of {', '.join(METHODS)}")
    parser.add_argument("--only", default="", help="the cells whose name has this text")
    parser.add_argument("--quick", action="store_true", help="tables a tenth of the size")
    parser.add_argument("--save", type=Path, help="a path to which .csv and .png are added")
    options = parser.parse_args()
    if unknown := set(options.methods) - set(METHODS):
        parser.error(f"there is no method {min(unknown)}")
    warnings.simplefilter("ignore")  # peers warn freely
    print(machine(), end="\n\n")
    results = pl.DataFrame(
        [
            _measured(method, cell, 0.05 if options.quick else 0.3)
            for method in options.methods or METHODS
            for cell in cells(method, options.quick)
            if options.only in cell.name
        ],
        infer_schema_length=None,
    )
    print("", ratio_table(results), sep="\n")
    if options.save:
        from benchmarks.wide_chart import draw

        results.with_columns(pl.col(pl.Float64).round_sig_figs(3)).write_csv(f"{options.save}.csv")
        draw(results, f"{options.save}.png")


def _measured(method: str, cell: Cell, budget: float) -> dict[str, object]:
    ours, theirs = measure(cell.ours(), budget), {}
    for name, contender in cell.peers.items():
        try:
            theirs[name] = measure(contender(), budget, warm=True)
        except ModuleNotFoundError as error:
            print(f"{name} is skipped: {error.name} is not installed")
    peer = min(theirs, key=theirs.__getitem__, default=None)
    best = theirs[peer] if peer else None
    ratio = best and best.seconds / ours.seconds
    beside = f", {ratio:.2f}x {peer}" if peer else ""
    print(
        f"{method}, {cell.name} ({cell.n_rows:,} rows): {ours.seconds * 1e3:.3f} ms{beside}",
        flush=True,
    )
    return {
        "method": method,
        "cell": cell.name,
        "rows": cell.n_rows,
        "seconds": ours.seconds,
        "mebibytes": ours.mebibytes if cell.in_process else None,
        "peer": peer,
        "peer_seconds": best and best.seconds,
        "peer_mebibytes": best.mebibytes if best and cell.in_process else None,
        "ratio": ratio,
        "target": cell.target,
    }


def ratio_table(results: pl.DataFrame) -> str:
    """Cells down, methods across. A ratio below its target is bold."""
    methods = results["method"].unique(maintain_order=True).to_list()
    lines = [["Cell", "Target", *methods], ["---"] * (2 + len(methods))]
    for (name,), rows in results.group_by("cell", maintain_order=True):
        shown, target = dict.fromkeys(methods, ""), rows["target"].max()
        for method, ratio, own_target in (
            rows.select("method", "ratio", "target").drop_nulls("ratio").rows()
        ):
            text = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
            shown[method] = f"**{text}**" if own_target and ratio < own_target else text
        lines.append([name, f"{target:.2g}" if target else "", *shown.values()])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    main()
