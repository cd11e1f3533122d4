"""`offkilter check`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Jobs, Output, Reading, Scheduler
from offkilter.errors import OffkilterError
lazy from offkilter.batch.checking import check_batches, check_whole
lazy from offkilter.batch.files import Files
lazy from offkilter.batch.runners import Runner, here, runner_at
lazy from offkilter.cli import inputs, models, results
lazy from offkilter.tables.writing import check_path

# A report draws on every row at once.
MOST_REPORTED_BYTES = 512 << 20


def check(
    normal: Annotated[str, Argument(help="A table of normal rows, or a saved model.")],
    new: Annotated[
        str | None,
        Argument(
            help="The table to check: a file, a folder, a quoted pattern, or - for a pipe. "
            "Without it, the normal rows are checked."
        ),
    ] = None,
    *,
    outputs: Output,
    fitting: Fitting,
    choices: Columns,
    reading: Reading,
    state: Annotated[
        str | None,
        Option(help="Go on from a log's past in this file, and keep it there.", metavar="FILE"),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Say which rows of a table are abnormal, and why."""

    if normal == new == "-":
        raise OffkilterError("Only one of the two tables can come from standard input.")
    results.check_outputs(outputs, [normal, new] if new else [normal])
    if state is not None:
        if new is None:
            raise OffkilterError(
                "--state carries a log from one check to the next. Name the new rows."
            )
        check_path(state, [*results.protected([normal, new]), *outputs.paths.values()])
    model = models.saved_model(normal, fitting, choices, jobs)
    detector = models.new_detector(fitting, jobs) if model is None else None
    if new is None:
        if model is not None:
            raise OffkilterError(f"{normal} is a model. Name the table to check after it.")
        if scheduler is not None:
            raise OffkilterError(
                "Checking the normal rows themselves is done in memory. Leave out --scheduler, "
                "or name a table to check after them."
            )
        table = inputs.read(normal, reading)
        model = models.fitted(detector, table, choices, reading)
        with terminal.about(table.name):
            findings = model.findings(fdr=outputs.fdr)
        results.deliver(model, findings, table, outputs)
        return
    _refuse_the_impossible(inputs.files(new, reading), outputs)
    with runner_at(scheduler) as run:
        if model is None:
            files = inputs.files(normal, reading)
            model = models.fitted_on_files(detector, files, choices, reading, run)
        files = inputs.files_for(model, inputs.files(new, reading))
        _check_files(model, files, outputs, run, state)


def _check_files(model: Any, files: Files, outputs: Output, run: Runner, state: str | None) -> None:
    if state is not None and model.fitted_.log is None:
        raise OffkilterError(
            "--state is for a log, and this model judges rows alone. Fit with --time."
        )
    monitor = model.monitor(state if state and Path(state).exists() else None)
    keep = partial(monitor.save, state) if state else lambda: None
    if not (outputs.report or (files.is_small and run is here)):
        with terminal.about(files.name):
            batches = check_batches(model, files, outputs.fdr, run, monitor)
        results.deliver_batches(model, batches, files, outputs, keep)
        return
    with files.rereadable(MOST_REPORTED_BYTES) as files:
        _refuse_the_impossible(files, outputs)
        table = files.whole
    with terminal.about(table.name):
        if state:
            findings = monitor.findings(table.frame, fdr=outputs.fdr)
        else:
            findings = check_whole(model, table, outputs.fdr, run)
    results.deliver(model, findings, table, outputs, keep)


def _refuse_the_impossible(files: Files, outputs: Output) -> None:
    if outputs.output:
        files.check_fits(outputs.output)
    if files.is_pipe:
        if outputs.fdr is not None:
            raise OffkilterError(
                f"--fdr needs the whole file, and {files.name} is a pipe, whose rows are answered "
                "as they come. Save the rows to a file and check that, or leave out --fdr."
            )
    elif outputs.report and files.size.n_bytes > MOST_REPORTED_BYTES:
        raise OffkilterError(
            f"{files.name} is past the limit of {MOST_REPORTED_BYTES >> 20} MiB for --report, "
            "which holds every row in memory. Leave out --report and write the results with -o, "
            "then make a report of the part that matters."
        )
