"""`offkilter fit`."""

from typing import Annotated

from typer import Argument, Option

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Jobs, Reading, Scheduler
lazy from offkilter.batch.runners import runner_at
lazy from offkilter.cli import history, inputs, models, results
lazy from offkilter.cli.summary import model_lines, sensitivity_lines


def fit(
    normal: Annotated[str, Argument(help="A table of normal rows: a file, folder or pattern.")],
    output: Annotated[str, Option("--output", "-o", help="The model to write.", metavar="FILE")],
    fitting: Fitting,
    choices: Columns,
    reading: Reading,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn from normal rows, and save the model for later checks."""

    results.check_model_path(output, [normal])
    detector, files = models.new_detector(fitting, jobs), inputs.files(normal, reading)
    with runner_at(scheduler) as run:
        model = models.fitted_on_files(detector, files, choices, reading, run)
    history.remember_files(model, normal)
    model.save(output)
    for line in (*model_lines(model), *sensitivity_lines(model), f"Wrote {output}"):
        terminal.tell(line)
