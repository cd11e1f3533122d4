"""`offkilter compare`."""

import sys
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Jobs, Output, Reading
from offkilter.errors import OffkilterError
lazy import offkilter
lazy from offkilter.cli import inputs, models, results
lazy from offkilter.detectors.parameters import require_share
lazy from offkilter.evaluation.results import Comparison

# Each measure's heading, and the format of its mean and spread.
_SHOWN = {
    "roc_auc": ("ROC AUC", ".3f"),
    "average_precision": ("avg precision", ".3f"),
    "top_k_precision": ("top-k", ".2f"),
    "false_alarm_rate": ("false alarms", ".1%"),
    "detection_rate": ("detected", ".0%"),
    "seconds": ("seconds", ".2f"),
    "episodes_caught": ("episodes caught", ".0%"),
    "delay_rows": ("delay", ".0f"),
    "false_episodes": ("false episodes", ".0f"),
}


@dataclass(frozen=True)
class Draws:
    fit_on: Annotated[
        str, Option(help="normal: a draw of normal rows. all: the whole table.", metavar="ROWS")
    ] = "normal"
    draws: Annotated[int, Option(help="How many times to repeat.", metavar="N", min=1)] = 5
    train_size: Annotated[
        float, Option(help="The share, or the number, of normal rows to fit.", metavar="SIZE")
    ] = 0.5
    max_normal: Annotated[
        int | None, Option(help="Test at most this many normal rows.", metavar="N", min=1)
    ] = None
    max_abnormal: Annotated[
        int | None, Option(help="Test at most this many abnormal rows.", metavar="N", min=1)
    ] = None
    teach: Annotated[
        int | None,
        Option(help="Also teach this many abnormal rows, and test the rest.", metavar="N", min=1),
    ] = None
    seed: Annotated[int, Option(help="The first draw's random seed.", metavar="N", min=0)] = 0


def compare(
    data: Annotated[str, Argument(help="A table with a column that says which rows are abnormal.")],
    label: Annotated[str, Option(help="That column.", metavar="COLUMN")],
    plan: Draws,
    choices: Columns,
    reading: Reading,
    abnormal: Annotated[
        list[str] | None,
        Option(help="A label of abnormal rows. Default: told from the spelling.", metavar="VALUE"),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", "-m", help="Only these methods. Default: all.", metavar="NAMES"),
    ] = None,
    alpha: Annotated[
        float, Option(help="The share of normal rows to flag.", metavar="SHARE")
    ] = 0.01,
    output: Annotated[
        str | None, Option("--output", "-o", help="Write each draw's figures.", metavar="FILE")
    ] = None,
    report: Annotated[str | None, Option(help="Write an HTML report.", metavar="FILE")] = None,
    time: Annotated[
        str | None, Option(help="A log's time column, or auto, rows or none.", metavar="COLUMN")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Measure the methods against known labels."""

    results.check_outputs(Output(output=output, report=report), [data])
    require_share("--alpha", alpha)
    names = [name.strip() for text in methods or () for name in text.split(",")]
    detectors = [kind() for kind in dict.fromkeys(map(models.detector_class, names))]
    table = inputs.read(data, reading)
    with terminal.about(table.name):
        comparison = offkilter.compare(
            table.frame,
            label,
            detectors or None,
            abnormal=abnormal or None,
            fit_on=plan.fit_on,
            n_draws=plan.draws,
            train_size=int(plan.train_size) if plan.train_size.is_integer() else plan.train_size,
            max_normal=plan.max_normal,
            max_abnormal=plan.max_abnormal,
            teach=plan.teach,
            random_state=plan.seed,
            alpha=alpha,
            n_jobs=jobs,
            **models.time_parameter(time),
            **models.column_parameters(choices, table.frame.columns),
        )
    for method, error in comparison.failures.items():
        terminal.tell(f"warning: {method} failed: {error}")
    if not comparison.trials:
        raise OffkilterError(f"{table.name}: every method failed, for the reasons above.")

    lines = [*_preamble(comparison, plan, alpha, table.frame.height), "", *_table(comparison)]
    if gains := comparison.describe_gains():
        lines += [
            "",
            "Taught or not, each method was tested on the same rows, none of them taught.",
            *gains,
        ]
    terminal.show(lines, sys.stderr if "-" in (output, report) else sys.stdout)
    if output:
        offkilter.write_table(comparison.draws, output)
    if report:
        title = f"Methods compared on {results.file_name(table.name)}"
        offkilter.report(comparison, path=report, title=title)
    if files := [path for path in (output, report) if path and path != "-"]:
        terminal.tell(f"Wrote {' and '.join(files)}")


def _preamble(comparison: Comparison, plan: Draws, alpha: float, n_rows: int) -> list[str]:
    unlabelled = n_rows - comparison.n_normal - comparison.n_abnormal
    left_out = f", and {unlabelled:,} left out for having no label" if unlabelled else ""
    fitted = "normal rows" if plan.fit_on == "normal" else "the whole table"
    if "delay_rows" in comparison.measures:
        fitted = "the log's earlier normal rows"
    figures = f"Mean +/- standard deviation of {plan.draws} fits" if plan.draws > 1 else "One fit"
    return [
        comparison.describe_best(),
        f"{comparison.describe_labels()}{left_out}.",
        *(f"Set aside {name}: {reason}." for name, reason in comparison.set_aside.items()),
        f"{figures} on {fitted}, with alpha {100 * alpha:g}%:",
    ]


def _table(comparison: Comparison) -> list[str]:
    def cell(figures: dict, measure: str, style: str) -> str:
        spread = figures[f"{measure}_sd"]
        return f"{figures[measure]:{style}}" + ("" if spread is None else f" +/-{spread:{style}}")

    shown = {measure: _SHOWN[measure] for measure in comparison.measures}
    rows = [["method", *(heading for heading, _ in shown.values())]]
    for figures in comparison.summary.iter_rows(named=True):
        cells = (cell(figures, measure, style) for measure, (_, style) in shown.items())
        rows.append([figures["method"], *cells])
    return terminal.aligned(rows, right=tuple(range(1, len(shown) + 1)))
