"""Checking files a batch at a time, with the results that the whole table would get."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from offkilter.arrays import Floats
from offkilter.batch.files import Files
from offkilter.batch.runners import Runner, here
from offkilter.batch.subgroups import whole_subgroups
from offkilter.detectors.base import Detector
from offkilter.detectors.monitor import Monitor
from offkilter.explain.findings import Findings
from offkilter.explain.phrases import Reason
from offkilter.stats.discovery import discovery_cut
from offkilter.tables.reading import Table

_HELD_P_VALUES = 1 << 20


def check_whole(model: Detector, table: Table, fdr: float | None, run: Runner = here) -> Findings:
    model = model if run is here else model._portable()
    return next(run(partial(model.findings, fdr=fdr), [(None, (table.frame,))]))[1]


def check_batches(
    model: Detector,
    files: Files,
    fdr: float | None = None,
    run: Runner = here,
    monitor: Monitor | None = None,
) -> Iterator[tuple[Table, Findings]]:
    """Each batch with its findings. With `fdr`, the files are read twice."""
    schema, is_log = model.fitted_.schema, model.fitted_.log is not None
    run = here if is_log else run  # each batch needs the past that the one before leaves
    monitor = monitor or model.monitor()
    model = model if run is here else model._portable()

    def over_batches(work: Callable[..., Any], label: str) -> Iterator[tuple[Table, Any]]:
        tables: Iterator[Table] = files.batches(label)
        if schema.with_role("group") is not None:
            tables = whole_subgroups(tables, schema)
        return run(work, ((table, (table.frame,)) for table in tables))

    cut = None
    if fdr is not None:
        ahead = monitor._next()
        rank = (lambda rows: ahead.findings(rows).p_values) if is_log else model.p_value
        cut = streamed_cut((p for _, p in over_batches(rank, "Ranking")), fdr)
    checked = over_batches(
        partial((monitor if is_log else model).findings, fdr=fdr, cut=cut), "Checking"
    )
    return ((table, _with_faults(findings, table)) for table, findings in checked)


def _with_faults(findings: Findings, table: Table) -> Findings:
    """A line that could not be read was scored as a blank row, and has a reason of its own."""
    if not table.faults:
        return findings
    flagged = findings.flagged.copy()
    flagged[list(table.faults)] = True
    reasons = findings.reasons | {at: [Reason((), why)] for at, why in table.faults.items()}
    return replace(findings, flagged=flagged, reasons=dict(sorted(reasons.items())))


def streamed_cut(p_values: Iterable[Floats], fdr: float) -> float:
    """`discovery_cut` of all the batches. The p-values that might pass wait in a temporary file."""
    with TemporaryFile() as file:
        n_rows = 0
        for p in p_values:
            file.write(p[p <= fdr].tobytes())
            n_rows += len(p)

        def up_to(bound: float) -> Iterator[Floats]:
            file.seek(0)
            while block := file.read(8 * _HELD_P_VALUES):
                p = np.frombuffer(block)
                yield p[p <= bound]

        # If only `count` rows can be flagged, none has a p-value above fdr * count / n_rows.
        bound, count = fdr, file.tell() // 8
        while count > _HELD_P_VALUES:
            bound = fdr * count / n_rows
            earlier, count = count, sum(map(len, up_to(bound)))
            if count == earlier:
                return float(max(p.max(initial=0) for p in up_to(bound)))
        return discovery_cut(np.concatenate([np.empty(0), *up_to(bound)]), fdr, n_rows)
