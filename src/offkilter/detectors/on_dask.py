"""`check` for a Dask DataFrame. Dask only divides the work and merges its results."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy import dask.dataframe as dd
lazy from dask import delayed

from offkilter.arrays import Floats
from offkilter.detectors.parameters import require_share
from offkilter.explain.findings import Findings
from offkilter.stats.discovery import discovery_cut
from offkilter.tables.frames import FrameStyle, as_cells
from offkilter.tables.schema import Schema
from offkilter.tables.subgroups import subgroup_position

type Find = Callable[..., tuple[Findings, Any]]


def check(find: Find, schema: Schema, frame: Any, fdr: float | None) -> Any:
    """A lazy frame with the partitions and the index of `frame`."""
    if fdr is not None:
        require_share("fdr", fdr)
    # On no rows, so that a missing column is reported now and not from a worker.
    meta = _checked(frame._meta, find, None)
    shared = delayed(find, traverse=False)

    def checked(rows: Any, work: Any = _checked, meta: Any = meta) -> Any:
        return rows.map_partitions(work, shared, fdr, meta=meta)

    if schema.with_role("group") is None or frame.npartitions == 1:
        result = checked(frame)
    else:
        result = _by_subgroup(frame, schema, checked, meta)
    return result if fdr is None else _with_fdr(result, meta, fdr)


def check_log(monitor: Any, frame: Any, fdr: float | None) -> Any:
    """Each partition waits for the past that the one before it leaves."""
    if fdr is not None:
        require_share("fdr", fdr)
    meta, parts = _followed(monitor, frame._meta, None)[0], []
    monitor = delayed(monitor, traverse=False)
    for part in frame.to_delayed():
        checked, monitor = delayed(_followed, nout=2)(monitor, part, fdr)
        parts.append(checked)
    result = dd.from_delayed(parts, meta, frame.divisions)
    return result if fdr is None else _with_fdr(result, meta, fdr)


def _followed(monitor: Any, part: Any, fdr: float | None) -> tuple[Any, Any]:
    monitor = monitor._next()  # a task may be run twice
    return _checked(part, monitor._step, fdr), monitor


def _with_fdr(result: Any, meta: Any, fdr: float) -> Any:
    candidates = [delayed(_candidates)(part, fdr) for part in result["p_value"].to_delayed()]
    return result.map_partitions(_within, delayed(_cut)(candidates, fdr), meta=meta)


def _checked(part: Any, find: Find, fdr: float | None) -> Any:
    """With `fdr`, it flags every row that the cut of the whole table could flag."""
    findings = find(part, fdr, cut=fdr)[0]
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


def _by_subgroup(frame: Any, schema: Schema, checked: Any, meta: Any) -> Any:
    """Brings each subgroup's rows together, and sends their results back to where they stood."""
    label = frame.columns[subgroup_position(schema, as_cells(frame._meta))]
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


def _checked_in_place(part: Any, find: Find, fdr: float | None) -> Any:
    part = part.reset_index(drop=True).sort_values([_PART, _ROW])
    return _checked(part.drop(columns=_PLACE), find, fdr).join(part[_PLACE])


def _restored(part: Any, index_name: Any) -> Any:
    return part.sort_values(_ROW).set_index(_INDEX).rename_axis(index_name).drop(columns=_ROW)
