"""`offkilter demo`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option
lazy import polars as pl

from offkilter.cli import terminal
from offkilter.cli.check import check
from offkilter.cli.options import Columns, Fitting, Output, Reading
from offkilter.errors import OffkilterError
lazy from offkilter.evaluation.simulated_pump import Fault, simulated_pump
lazy from offkilter.tables.writing import write_table

_OWN_HEADERS = (b"time,speed_rpm,flow_m3h,", b"sample,mean radius,")  # the second, of release 0.1


def demo(
    folder: Annotated[
        Path, Option("--folder", "--output", "-o", help="Where to write the demo's files.")
    ] = Path("offkilter-demo"),
) -> None:
    """Find the faults in the log of a simulated pump, and write a report."""

    folder.mkdir(parents=True, exist_ok=True)
    good, new, result, report = (
        str(folder / name)
        for name in ("good.csv", "simulated-pump.csv", "result.csv", "report.html")
    )
    taken = [path for path in (good, new, result, report) if Path(path).exists()]
    if taken and not _is_ours(Path(good)):
        raise OffkilterError(f"The demo would overwrite {taken[0]}. Name another folder with -o.")
    healthy, later, faults = simulated_pump()
    write_table(healthy, good)
    write_table(later, new)
    terminal.show(
        [
            "This is a simulation: a cooling-water pump, logged every ten minutes.",
            f"good.csv has {len(healthy):,} healthy rows. simulated-pump.csv has {len(later):,} "
            f"later ones, with {len(faults)} faults planted in them.",
            "",
            f"$ offkilter check {good} {new} -o {result} --report {report}",
            "",
        ]
    )
    outputs = Output(output=result, report=report)
    check(good, new, outputs=outputs, fitting=Fitting(), choices=Columns(), reading=Reading())
    terminal.show(["", *_marking(pl.read_csv(result), faults), "", f"Open {report} in a browser."])


def _marking(result: pl.DataFrame, faults: list[Fault]) -> list[str]:
    """What was planted, beside what the check made of it."""
    rows, healthy = [["what was planted", "from", "rows flagged", "naming its column"]], result
    for fault in faults:
        own = result[fault.rows]
        start, flagged = datetime.fromisoformat(own["time"][0]), own.filter("flagged")
        n_named = flagged["reason"].str.contains(fault.column, literal=True).sum()
        counts = f"{len(flagged)} of {len(own)}", str(n_named)
        rows.append([f"{fault.what} ({fault.column})", f"{start:%Y-%m-%d %H:%M}", *counts])
        healthy = healthy.join(own, "time", how="anti")
    rows.append(["nothing", "", f"{healthy['flagged'].sum()} of {len(healthy)}", ""])
    return ["The check was not told any of this:", *terminal.aligned(rows, right=(2, 3))]


def _is_ours(good: Path) -> bool:
    if not good.is_file():
        return False
    with good.open("rb") as file:
        start = file.read(100)
    return any(header in start for header in _OWN_HEADERS)
