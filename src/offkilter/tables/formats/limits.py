"""The largest input that is read. Anything past these is refused before it fills memory."""

from offkilter.errors import OffkilterError

MAX_COLUMNS = 20_000
MAX_CELL_LENGTH = 131_072  # also the csv module's own limit
MAX_ROW_BYTES = 16 << 20
MAX_UNPACKED_BYTES = 2 << 30
MAX_SHEET_CELLS = 50_000_000

# Past a size that is harmless anyway, a file may not grow by more than real tables do.
HARMLESS_SIZE = 64 << 20
MAX_PACKING_RATIO = 200
MAX_CELLS_PER_BYTE = 4


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise OffkilterError(
            f"there are {count:,} columns and the limit is {MAX_COLUMNS:,}. "
            "Save the table with one row for each observation."
        )


def long_cell(place: str) -> OffkilterError:
    return OffkilterError(
        f"{place} has a cell past the limit of {MAX_CELL_LENGTH:,} characters. "
        "Shorten it, or look for a quote that is never closed."
    )


def check_row_bytes(size: int) -> None:
    if size > MAX_ROW_BYTES:
        raise OffkilterError(
            f"a row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. "
            "Check that this is a table, and look for a quote that is never closed."
        )


def check_unpacked(size: int, packed_size: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(HARMLESS_SIZE, MAX_PACKING_RATIO * packed_size))
    if size > limit:
        raise OffkilterError(
            f"it unpacks to more than {limit >> 20:,} MiB, the limit for a packed file of its "
            "size. If it is a real table, save it as plain CSV or as Parquet."
        )


def check_padding(rows: int, columns: int, size: int) -> None:
    """Refuse text whose short lines would be padded into a huge table of blanks."""
    if rows * columns > max(HARMLESS_SIZE // 2, MAX_CELLS_PER_BYTE * size):
        raise OffkilterError(
            f"its {rows:,} lines are nearly all empty or far shorter than its {columns:,} "
            "columns, which is past the limit. Remove the empty lines."
        )
