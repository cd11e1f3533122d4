"""`offkilter check`."""

from typing import Annotated

from typer import Argument

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Jobs, Output, Reading
from offkilter.errors import OffkilterError


def check(
    normal: Annotated[str, Argument(help="A table of normal rows, or a saved model.")],
    new: Annotated[
        str | None, Argument(help="The table to check. Without it, the normal rows are checked.")
    ] = None,
    *,
    outputs: Output,
    fitting: Fitting,
    choices: Columns,
    reading: Reading,
    jobs: Jobs = None,
) -> None:
    """Say which rows of a table are abnormal, and why."""
    from offkilter.cli import inputs, results

    if normal == new == "-":
        raise OffkilterError("Only one of the two tables can come from standard input.")
    results.check_outputs(outputs, [normal, new] if new else [normal])
    model = inputs.saved_model(normal, fitting, choices, jobs)
    if model is None:
        detector, table = inputs.new_detector(fitting, jobs), inputs.read(normal, reading)
        model = inputs.fitted(detector, table, choices, reading)
    elif new is None:
        raise OffkilterError(f"{normal} is a model. Name the table to check after it.")
    if new is not None:
        table = inputs.read_for(model, new, reading)
    with terminal.about(table.name):
        findings = model.findings(None if new is None else table.frame, fdr=outputs.fdr)
    results.deliver(model, findings, table, outputs)
