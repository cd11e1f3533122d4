"""Which rows form a subgroup, whether the table is whole, in batches or on Dask."""

from offkilter.arrays import Ints
from offkilter.errors import OffkilterError
from offkilter.tables.frames import Cells
from offkilter.tables.schema import Schema, select
from offkilter.tables.values import as_codes, count_levels


def subgroup_position(schema: Schema, cells: Cells) -> int:
    at = schema.with_role("group")
    assert at is not None
    if schema.named and cells.names:
        return select(schema.columns[at].name, cells.names, "subgroup")[0]
    return at


def find_subgroups(schema: Schema, cells: Cells, rows_before: int = 0) -> tuple[Ints, list[str]]:
    """Each row's subgroup, as a position among the labels that are given with them."""
    at = subgroup_position(schema, cells)
    labels = list(count_levels(cells.column(at)))
    of_row = as_codes(cells.column(at), {label: code for code, label in enumerate(labels)})
    if (of_row < 0).any():
        raise OffkilterError(
            f"Column {cells.names[at] if cells.names else at!r} is blank in data row "
            f"{rows_before + of_row.argmin() + 1:,}. Give every row its subgroup."
        )
    return of_row, labels
