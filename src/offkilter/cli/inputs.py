"""From options and file names to tables."""

import re
from dataclasses import asdict, replace
from typing import Any

from offkilter.batch.files import Files
from offkilter.cli.options import Reading
from offkilter.errors import OffkilterError
from offkilter.tables.frames import as_cells
from offkilter.tables.reading import ReadOptions, Table

# The other guesses pass from file to file as hints, which cannot misread a different file.
_REMEMBERED = ("missing", "header_row", "sheet")


def read_options(reading: Reading) -> ReadOptions:
    return ReadOptions(**asdict(reading), keep_offsets=True)


def files(source: str, reading: Reading) -> Files:
    return Files.of(source, read_options(reading))


def read(source: str, reading: Reading) -> Table:
    return files(source, reading).whole


def as_in_training(model: Any, files: Files) -> Files:
    memory, given = getattr(model, "reading_", {}), files.options
    unsaid = {k: v for k, v in memory.get("options", {}).items() if getattr(given, k) in (None, ())}
    return replace(files, options=replace(given, **unsaid), like=memory.get("facts"))


def files_for(model: Any, files: Files) -> Files:
    """To be read as the model's training file was read, or else as they stand."""
    alike = as_in_training(model, files)
    plain = replace(files.options, missing=alike.options.missing)
    if alike.options == plain or alike.is_pipe:
        return alike
    try:
        model.fitted_.schema.locate(as_cells(alike.first_rows.frame))
    except OffkilterError:
        return replace(alike, options=plain)
    return alike


def read_for(model: Any, source: str, reading: Reading) -> Table:
    return files_for(model, files(source, reading)).whole


def remember_reading(model: Any, table: Table, reading: Reading) -> None:
    options = {name: getattr(read_options(reading), name) for name in _REMEMBERED}
    model.reading_ = {"options": options, "facts": table.layout.facts()}
    # A percentage may have been read as a share, and a name may state its unit already.
    units = {
        name: unit
        for name, unit in table.layout.units.items()
        if unit != "%" and unit not in re.split(r"[\s()\[\]]", name)[1:]
    }
    schema = model.fitted_.schema
    columns = tuple(replace(each, unit=units.get(each.name, "")) for each in schema.columns)
    model.fitted_ = model.fitted_.with_schema(replace(schema, columns=columns))
