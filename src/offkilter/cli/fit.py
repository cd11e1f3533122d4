"""`offkilter fit`."""

from typing import Annotated

from typer import Argument, Option

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Jobs, Reading


def fit(
    normal: Annotated[str, Argument(help="A table of normal rows.")],
    output: Annotated[str, Option("--output", "-o", help="The model to write.", metavar="FILE")],
    fitting: Fitting,
    choices: Columns,
    reading: Reading,
    jobs: Jobs = None,
) -> None:
    """Learn from normal rows, and save the model for later checks."""
    from offkilter.cli import inputs
    from offkilter.cli.summary import model_lines
    from offkilter.tables.writing import check_path

    check_path(output, [normal])
    detector = inputs.new_detector(fitting, jobs)
    model = inputs.fitted(detector, inputs.read(normal, reading), choices, reading)
    model.save(output)
    for line in (*model_lines(model), f"Wrote {output}"):
        terminal.tell(line)
