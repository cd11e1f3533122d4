"""Measurements of offkilter beside other libraries."""

import os
from pathlib import Path

# Public data sets, which are not ours to ship.
DATA = Path(os.environ.get("OFFKILTER_DATA", Path(__file__).parents[2] / "shared" / "data"))
