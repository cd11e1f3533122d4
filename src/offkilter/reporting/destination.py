"""Where a report may be written."""

import os
from collections.abc import Iterable
from mimetypes import MimeTypes
from pathlib import Path

from offkilter.errors import OffkilterError
from offkilter.tables.writing import Destination, check_path

_OUR_OWN = (".parquet", ".jsonl", ".okm")


def check_report_path(destination: Destination, protect: Iterable[Destination] = ()) -> None:
    """Refuse a name under which another program than a browser would try to open the page."""
    check_path(destination, protect)
    path = Path(destination)
    kind, packing = MimeTypes().guess_file_type(path)
    if packing or path.suffix.lower() in _OUR_OWN or not (kind is None or "html" in kind):
        advice = " For a PDF, print that from a browser." * (kind == "application/pdf")
        raise OffkilterError(
            f"{os.fspath(destination)}: a report is a web page, not a {path.suffix} file. "
            f"Name it {path.stem}.html.{advice}"
        )
