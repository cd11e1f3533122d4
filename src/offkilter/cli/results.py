"""Delivering a check: the result file, the report, the summary and the exit code."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import typer

import offkilter
from offkilter.cli import terminal
from offkilter.cli.options import Output
from offkilter.cli.summary import Summary
from offkilter.errors import OffkilterError
from offkilter.tables.reading import Table
from offkilter.tables.writing import check_destination, check_path, format_of, write_table

if TYPE_CHECKING:
    from offkilter.explain.findings import Findings


def check_outputs(output: Output, inputs: list[str]) -> None:
    """Refuse now what could not be written once the work is done."""
    if output.output:
        check_destination(output.output, inputs)
    if output.report:
        check_path(output.report, inputs)
        if output.output and Path(output.output).resolve() == Path(output.report).resolve():
            raise OffkilterError("--output and --report name the same file. Give each its own.")
    if output.fdr is not None and not 0 < output.fdr < 1:
        raise OffkilterError(f"--fdr must be a share between 0 and 1, not {output.fdr}.")


def result_table(cells: pl.DataFrame, findings: "Findings") -> pl.DataFrame:
    """Every input column, then ours, prefixed as often as it takes to clash with none."""
    results, taken, prefix = findings.columns(), {name.lower() for name in cells.columns}, ""
    while any(prefix + name in taken for name in results):
        prefix += "offkilter_"
    return cells.hstack([pl.Series(prefix + name, values) for name, values in results.items()])


def deliver(model: Any, findings: "Findings", table: Table, output: Output) -> None:
    if output.output:
        as_text = format_of(output.output) in ("csv", "tsv")
        cells = table.as_written if as_text else table.frame
        highlight = {row: findings.blamed(row) for row in findings.reasons}
        write_table(result_table(cells, findings), output.output, highlight=highlight)
    if output.report:
        offkilter.report(model, table.frame, output.report, findings=findings, title=table.name)
    summary = Summary(model, output.fdr)
    summary.add(findings, table.as_written)
    conclude(summary, output)


def conclude(summary: Summary, output: Output) -> None:
    paths = [path for path in (output.output, output.report) if path]
    terminal.show(summary.lines(), sys.stderr if "-" in paths else sys.stdout)
    if files := [path for path in paths if path != "-"]:
        terminal.tell(f"Wrote {' and '.join(files)}")
    if output.fail_on_anomaly and summary.n_flagged:
        raise typer.Exit(1)
