"""`offkilter scan`."""

from typing import Annotated

from typer import Argument

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Jobs, Output, Reading
lazy from offkilter.cli import inputs, models, results
lazy from offkilter.detectors.scanning import fit_scan


def scan(
    data: Annotated[str, Argument(help="A table in which most rows are normal.")],
    outputs: Output,
    fitting: Fitting,
    choices: Columns,
    reading: Reading,
    jobs: Jobs = None,
) -> None:
    """Find the abnormal rows of one table, with no rows known to be normal."""

    results.check_outputs(outputs, [data])
    detector, table = models.new_detector(fitting, jobs), inputs.read(data, reading)
    with terminal.about(table.name):
        model = fit_scan(table.frame, models.with_columns(detector, choices, table))
        inputs.remember_reading(model, table, reading)
        findings = model.findings(fdr=outputs.fdr)
    results.deliver(model, findings, table, outputs)
