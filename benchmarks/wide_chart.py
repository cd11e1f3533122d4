"""The wide benchmark's ratios to the peers, as one picture."""

import polars as pl
from matplotlib.figure import Figure

_KINDS = {
    "score": ("Scoring", "#0072B2", "o", -0.17),
    "fit,": ("Fit and score", "#D55E00", "s", 0.17),
}


def draw(results: pl.DataFrame, path: str) -> None:
    results = results.drop_nulls("ratio").filter(~pl.col("cell").str.contains("against"))
    methods = results["method"].unique(maintain_order=True).to_list()
    figure = Figure(figsize=(8, 1.2 + 0.42 * len(methods)), layout="constrained")
    axes = figure.subplots()
    for prefix, (label, colour, marker, shift) in _KINDS.items():
        rows = results.filter(pl.col("cell").str.starts_with(prefix))
        heights = [methods.index(method) + shift for method in rows["method"]]
        axes.scatter(
            rows["ratio"], heights, 18, colour, marker, label=label, alpha=0.75, linewidths=0
        )
    axes.set_xscale("log")
    axes.axvspan(axes.get_xlim()[0], 1, color="0.92", zorder=0)
    axes.axvline(2, color="0.4", linestyle="--", linewidth=0.8, label="Twice as fast")
    axes.margins(x=0.01)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(methods)), methods)
    axes.invert_yaxis()
    axes.set_xlabel(
        "The fastest peer's time over ours, a point for each cell (grey: we are slower)"
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
