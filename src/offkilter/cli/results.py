"""Delivering a check: the result file, the report, the summary and the exit code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import polars as pl
import typer

import offkilter
from offkilter.batch.files import Files
from offkilter.cli import terminal
from offkilter.cli.options import Output
from offkilter.cli.summary import Summary
from offkilter.errors import OffkilterError
from offkilter.reporting.destination import check_report_path
from offkilter.tables.formats.added_columns import free_names
from offkilter.tables.formats.sources import TABLE_SUFFIX
from offkilter.tables.formats.stopping import Stop, signals_end_pipes
from offkilter.tables.reading import Table, expand
from offkilter.tables.writing import TableWriter, check_destination, check_path, format_of
lazy from offkilter.explain.cells import cell_table
lazy from offkilter.explain.findings import Findings
lazy from offkilter.tables.frames import as_cells

_MOST_TOLD_AT_ONCE = 20

type Keep = Callable[[], None]  # saves a log's past, once its rows' results are safe


def protected(inputs: list[str]) -> list[str]:
    """Every file that the inputs stand for."""
    return [str(file) for source in inputs for file in expand(source)]


def check_outputs(output: Output, inputs: list[str]) -> None:
    """Refuse now what could not be written once the work is done."""
    named: dict[Path, str] = {}
    for option, path in output.paths.items():
        if (earlier := named.setdefault(Path(path).resolve(), option)) != option:
            raise OffkilterError(
                f"--{earlier} and --{option} name the same file. Give each its own."
            )
    for option, path in output.paths.items():
        (check_report_path if option == "report" else check_destination)(path, protected(inputs))
    if output.fdr is not None and not 0 < output.fdr < 1:
        raise OffkilterError(f"--fdr must be a share between 0 and 1, not {output.fdr}.")


def check_model_path(path: str, inputs: list[str]) -> None:
    check_path(path, protected(inputs))
    if TABLE_SUFFIX.search(path):
        raise OffkilterError(f"{path} is the name of a table. End the model's with .okm.")


def file_name(source: str) -> str:
    """For a page that will be mailed, and should not tell how its sender's folders are named."""
    return Path(source).absolute().name


def _beside(cells: pl.DataFrame, ours: pl.DataFrame | None) -> pl.DataFrame:
    if ours is None:
        return cells
    names = free_names(ours.columns, cells.columns)
    return cells.hstack([column.alias(name) for column, name in zip(ours, names, strict=True)])


def deliver(
    model: Any, findings: Findings, table: Table, output: Output, keep: Keep = lambda: None
) -> None:
    if output.output:
        with TableWriter(output.output) as writer:
            _write(writer, table, findings, output.output)
    if output.cells:
        with TableWriter(output.cells) as writer:
            writer.write(_cell_lines(model, table, findings, 0))
    if output.report:
        title = file_name(table.name)
        offkilter.report(model, table.frame, output.report, findings=findings, title=title)
    keep()
    summary = Summary(model, output.fdr)
    summary.add(findings, table)
    conclude(summary, output)


def deliver_batches(
    model: Any, batches: Iterator[tuple[Table, Findings]], files: Files, output: Output, keep: Keep
) -> None:
    """A signal is how watching a pipe ends, so every row that has come by then is kept."""
    summary, is_live = Summary(model, output.fdr), files.is_pipe
    with (
        signals_end_pipes() if is_live else nullcontext(Stop()) as stop,
        TableWriter(output.output, live=is_live) if output.output else nullcontext() as writer,
        TableWriter(output.cells, live=is_live) if output.cells else nullcontext() as cell_writer,
    ):
        try:
            for table, findings in _naming_errors(batches, files.name):
                if writer and output.output:
                    _write(writer, table, findings, output.output)
                if cell_writer:
                    cell_writer.write(_cell_lines(model, table, findings, summary.n_rows))
                summary.add(findings, table)
                if is_live:
                    keep()
                if is_live and "-" not in output.paths.values():
                    _tell_flagged(findings, summary.n_rows - table.frame.height)
        except OffkilterError:
            if summary.n_rows or not stop.signal:  # else it only says that nothing came
                raise
    if summary.n_rows:
        keep()
        conclude(summary, output)
    if stop.signal:
        raise typer.Exit(128 + stop.signal)


def _naming_errors(batches: Iterator[Any], name: str) -> Iterator[Any]:
    """Those of reading and checking, but not those of the loop that takes the batches."""
    with terminal.about(name):
        yield from batches


def _write(writer: TableWriter, table: Table, findings: Findings, destination: str) -> None:
    kind = format_of(destination)
    cells = _beside(table.for_format(kind), pl.DataFrame(findings.columns()))
    highlight = {row: findings.blamed(row) for row in findings.reasons} if kind == "xlsx" else None
    writer.write(_beside(cells, table.origins), highlight)


def _cell_lines(model: Any, table: Table, findings: Findings, rows_before: int) -> pl.DataFrame:
    """Rows count from 1, as in the summary."""
    lines = cell_table(findings, model.fitted_.schema, as_cells(table.frame))
    origins = None if table.origins is None else table.origins[lines["row"]]
    return _beside(pl.DataFrame(lines | {"row": lines["row"] + rows_before + 1}), origins)


def _tell_flagged(findings: Findings, rows_before: int) -> None:
    """Rows that trickle in are answered at once. Of a flood, only the count is told."""
    if len(findings.reasons) <= _MOST_TOLD_AT_ONCE:
        for row in findings.reasons:
            p, place = findings.p_values[row], rows_before + row + 1
            terminal.tell(f"Row {place:,} is flagged (p-value {p:.2g}): {findings.reason(row)}")
    else:
        rows = f"{rows_before + 1:,} to {rows_before + len(findings.scores):,}"
        terminal.tell(f"Of rows {rows}, {len(findings.reasons):,} are flagged.")


def conclude(summary: Summary, output: Output) -> None:
    paths = list(output.paths.values())
    verdict = summary.verdict()
    terminal.show(summary.lines(verdict), sys.stderr if "-" in paths else sys.stdout)
    if files := [path for path in paths if path != "-"]:
        terminal.tell(f"Wrote {' and '.join(files)}")
    if output.fail_on_anomaly and (summary.n_flagged or verdict.state != "normal"):
        raise typer.Exit(1 if summary.n_flagged or verdict.state == "abnormal" else 3)
