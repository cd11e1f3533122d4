"""The changes that a model would miss."""

import math
from typing import NamedTuple

from offkilter.detectors.base import Detector
from offkilter.tables.frames import as_polars
from offkilter.wording import measured


class BlindSpot(NamedTuple):
    column: str
    size: float  # in standard deviations; infinite if no change is caught
    text: str


def blind_spots(model: Detector) -> list[BlindSpot]:
    """For each number column that varies, the least change that is caught. The largest first."""
    log, units = model.fitted_.log, {each.name: each.unit for each in model.fitted_.schema.columns}
    has_units = log is None or log.streams is None  # else each group has a scale of its own

    def text(name: str, change: float, size: float) -> str:
        if math.isinf(size) or not size:
            return "never caught" if size else "any change"
        amount = f"{measured(change, change)} {units[name]}".strip()
        return f"{amount} ({size:,.1f} sd)" if has_units else f"{size:,.1f} sd"

    found = [each for each in as_polars(model.sensitivity()).rows() if each[2] is not None]
    spots = [BlindSpot(each[0], each[2], text(*each)) for each in found if not math.isnan(each[2])]
    return sorted(spots, key=lambda each: -each.size)
