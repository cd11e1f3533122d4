"""`offkilter inspect`."""

from typing import Annotated, Any

from typer import Argument
lazy import numpy as np

from offkilter.cli import terminal
from offkilter.cli.options import Columns, Fitting, Reading
lazy from offkilter.cli import history, inputs, models
lazy from offkilter.cli.models import column_parameters
lazy from offkilter.cli.summary import sensitivity_lines
lazy from offkilter.detectors.auto.detector import Auto
lazy from offkilter.model.sources import InMemory
lazy from offkilter.tables.frames import FrameStyle, as_cells
lazy from offkilter.tables.values import as_numbers
lazy from offkilter.wording import listed, quoted


def inspect(
    file: Annotated[str, Argument(help="A table or a saved model.")],
    choices: Columns,
    reading: Reading,
) -> None:
    """Show how a table is read, or what a model was fitted on and taught."""

    model = models.saved_model(file, Fitting(), choices, None)
    if model is None:
        terminal.show(_table_lines(inputs.read(file, reading), choices))
    else:
        terminal.show(_model_lines(file, model))


def _table_lines(table: Any, choices: Columns) -> list[str]:

    frame = table.frame
    with terminal.about(table.name):
        detector = Auto(**column_parameters(choices, frame.columns))
        schema = detector._schema(InMemory(as_cells(frame), FrameStyle()))
    rows = [["column", "kind", "blanks", ""]]
    for column, cells in zip(schema.columns, frame, strict=True):
        n_blank, detail = cells.null_count(), _detail(column)
        if column.kind == "number":
            numbers = as_numbers(cells)
            n_blank, readable = np.isnan(numbers).sum(), numbers[np.isfinite(numbers)]
            detail = f"{readable.min():.6g} to {readable.max():.6g}"
            detail += f"; {_detail(column)}" * bool(column.period or column.is_context)
            if len(stray := np.flatnonzero(np.isinf(numbers))):
                first = f"{cells[int(stray[0])]!r} in data row {stray[0] + 1:,}"
                detail += f"; not a number in {len(stray):,} cell(s), such as {first}"
        rows.append([column.name, column.kind, f"{n_blank:,}", detail])
    heading = f"{table.name}: {frame.height:,} rows, {frame.width:,} columns"
    layout = terminal.aligned([list(each) for each in table.layout.describe()])
    return [heading, *layout, "", *terminal.aligned(rows, right=(2,))]


def _model_lines(file: str, model: Any) -> list[str]:
    options = getattr(model, "reading_", {}).get("options", {})
    facts = [
        ["Method", " ".join(repr(model).split())],
        *history.history_facts(model),
        ["False-alarm rate", f"{model.alpha_:.3g}"],
        ["Limit", f"{model.threshold_:.6g}. {model.limit_note_}"],
        [
            "Holds training rows",
            "yes" if model._holds_rows else "a sample" if model.fitted_.baseline else "no",
        ],
        *(["Left out", each.describe()] for each in model.fitted_.set_apart[:5]),
        *([f"Reads with {name}", repr(value)] for name, value in options.items() if value),
    ]
    rows = [[column.name, column.kind, _detail(column)] for column in model.fitted_.schema.columns]
    caught = sensitivity_lines(model)
    columns = terminal.aligned([["column", "kind", ""], *rows])
    return [
        f"{file}: a model",
        *terminal.aligned(facts),
        "",
        *columns,
        *([""] * bool(caught)),
        *caught,
    ]


def _detail(column: Any) -> str:

    if column.is_retired:
        return "retired after the fit"
    if column.kind == "category":
        levels = f"{len(column.levels):,} levels: {listed([*map(quoted, column.levels)], 5)}"
        return f"{levels}; {column.note}" if column.note else levels
    if column.period:
        return f"an angle, with a period of {column.period:g}"
    return (
        column.note
        if column.role in ("watched", "context", "given")
        else f"set aside: {column.note}"
    )
