"""`fit` and `check` for a Dask DataFrame. Dask only divides the work and merges its results."""

from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.parameters import require_share
from offkilter.stats.discovery import discovery_cut
from offkilter.tables.frames import FrameStyle, as_cells
from offkilter.tables.schema import select

if TYPE_CHECKING:
    from offkilter.detectors.base import Detector


def fit[Fitted: "Detector"](detector: Fitted, frame: Any) -> Fitted:
    from offkilter.model.sources import fit_partitions
    from offkilter.tables.partitions import DaskPartitions

    detector._infer_schema(as_cells(frame._meta))  # a wrong name is reported before the work
    return fit_partitions(detector, DaskPartitions(frame))


def check(model: Detector, frame: Any, fdr: float | None) -> Any:
    """A lazy frame with the partitions and the index of `frame`."""
    from dask import delayed

    if fdr is not None:
        require_share("fdr", fdr)
    # On no rows, so that a missing column is reported now and not from a worker.
    meta = _checked(frame._meta, model, None)
    shared = delayed(portable(model), traverse=False)

    def checked(rows: Any, work: Any = _checked, meta: Any = meta) -> Any:
        return rows.map_partitions(work, shared, fdr, meta=meta)

    subgroup = getattr(model, "subgroup", None)
    if subgroup is None or frame.npartitions == 1:
        result = checked(frame)
    else:
        result = _by_subgroup(frame, subgroup, checked, meta)
    if fdr is None:
        return result
    candidates = [delayed(_candidates)(part, fdr) for part in result["p_value"].to_delayed()]
    return result.map_partitions(_within, delayed(_cut)(candidates, fdr), meta=meta)


def portable[Fitted: "Detector"](model: Fitted) -> Fitted:
    """For a worker: without the training table, and on the one thread that a task is given."""
    light = copy(model)
    light._adopt(model.fitted_, model.limit_, model.limit_note_, None)
    light.n_jobs = 1
    return light


def _checked(part: Any, model: Detector, fdr: float | None) -> Any:
    """With `fdr`, it flags every row that the cut of the whole table could flag."""
    findings = model.findings(part, fdr=fdr, cut=fdr)
    return FrameStyle.of(part).frame(findings.columns()).astype({"reason": "str"})


def _candidates(p_values: Any, fdr: float) -> tuple[Floats, int]:
    return p_values.to_numpy()[p_values <= fdr], len(p_values)


def _cut(parts: list[tuple[Floats, int]], fdr: float) -> float:
    candidates, counts = zip(*parts, strict=True)
    return discovery_cut(np.concatenate(candidates), fdr, sum(counts))


def _within(result: Any, cut: float) -> Any:
    flagged = result["p_value"].to_numpy() <= cut
    return result.assign(flagged=flagged, reason=result["reason"].where(flagged, ""))


_PLACE = _PART, _ROW, _INDEX = ["offkilter_part", "offkilter_row", "offkilter_index"]


def _by_subgroup(frame: Any, subgroup: str | int, checked: Any, meta: Any) -> Any:
    """Brings each subgroup's rows together, and sends their results back to where they stood."""
    import dask.dataframe as dd

    names = [str(name) for name in frame.columns]
    label = frame.columns[select(subgroup, names, "subgroup")[0]]
    placed_meta = _placed(frame._meta)
    together = frame.map_partitions(_placed, meta=placed_meta).shuffle(on=[label])
    results = checked(together, _checked_in_place, meta.join(placed_meta[_PLACE]))
    last = frame.npartitions - 1
    parts = results.set_index(_PART, divisions=[*range(last + 1), last])
    restored = parts.map_partitions(_restored, meta.index.name, meta=meta, clear_divisions=True)
    return dd.from_delayed(restored.to_delayed(), meta, frame.divisions)


def _placed(part: Any, partition_info: dict[str, Any] | None = None) -> Any:
    number = partition_info["number"] if partition_info else 0
    return part.assign(**{_PART: number, _ROW: np.arange(len(part)), _INDEX: part.index})


def _checked_in_place(part: Any, model: Detector, fdr: float | None) -> Any:
    part = part.reset_index(drop=True).sort_values([_PART, _ROW])
    return _checked(part.drop(columns=_PLACE), model, fdr).join(part[_PLACE])


def _restored(part: Any, index_name: Any) -> Any:
    return part.sort_values(_ROW).set_index(_INDEX).rename_axis(index_name).drop(columns=_ROW)
