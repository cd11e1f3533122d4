"""`offkilter select`."""

from typing import Annotated

from typer import Argument

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Reading
from offkilter.errors import OffkilterError
lazy from offkilter.cli import inputs, models

_METHOD = "mahalanobis-taguchi"


def select(
    normal: Annotated[str, Argument(help=f"The unit space, or a saved {_METHOD} model.")],
    abnormal: Annotated[str, Argument(help="Rows known to be abnormal.")],
    choices: Columns,
    reading: Reading,
) -> None:
    """Show which columns set abnormal rows apart (Mahalanobis-Taguchi)."""

    model = models.saved_model(normal, Fitting(), choices, None)
    if model is None:
        detector = models.new_detector(Fitting(method=_METHOD), None)
        model = models.fitted(detector, inputs.read(normal, reading), choices, reading)
    if not hasattr(model, "select_features"):
        raise OffkilterError(f"{normal} holds another method. Fit it with --method {_METHOD}.")
    table = inputs.read_for(model, abnormal, reading)
    with terminal.about(table.name):
        ratios, selection = model.sn_ratio(table.frame), model.select_features(table.frame)
    rows = [["column", "SN alone", "median row", "gain", ""]]
    for (name, *figures), gain in zip(ratios.iter_rows(), selection.gains, strict=True):
        kept = "keep" if name in selection.selected else ""
        rows.append([name, *(f"{figure:.2f}" for figure in (*figures, gain)), kept])
    terminal.show(
        [
            f"SN ratios of {table.frame.height:,} abnormal rows, and gains over "
            f"{len(selection.run_sn):,} runs, in dB:",
            *terminal.aligned(rows, right=(1, 2, 3)),
            "",
            f"Confirmation run: {selection.selected_sn:.2f} dB with the columns kept, "
            f"{selection.all_sn:.2f} dB with all.",
            "The choice is confirmed." if selection.confirmed else "Keep all the columns.",
        ]
    )
