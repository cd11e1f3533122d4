"""`offkilter demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option
lazy import numpy as np
lazy import polars as pl
lazy from sklearn.datasets import load_breast_cancer

from offkilter.cli import terminal
from offkilter.cli.check import check
from offkilter.cli.options import Columns, Fitting, Output, Reading
from offkilter.errors import OffkilterError
lazy from offkilter.tables.writing import write_table

_N_MALIGNANT = 30
_OWN_HEADER = b"sample,mean radius,"
_ALPHA = 0.05  # a screening, in which a miss costs more than a false alarm


def demo(
    folder: Annotated[
        Path, Option("--folder", "--output", "-o", help="Where to write the demo's files.")
    ] = Path("offkilter-demo"),
) -> None:
    """Run a check on real measurements that scikit-learn bundles."""

    data = load_breast_cancer()
    table = pl.DataFrame(data.data, schema=list(data.feature_names), orient="row")
    table.insert_column(0, pl.Series("sample", [f"S{row + 1:03}" for row in range(len(table))]))
    table.insert_column(1, pl.Series("diagnosis", data.target_names[data.target]))
    order = np.random.default_rng(0).permutation(len(table))
    benign, malignant = order[data.target[order] == 1], order[data.target[order] == 0]
    split = 2 * len(benign) // 3
    today = np.sort([*benign[split:], *malignant[:_N_MALIGNANT]])

    folder.mkdir(parents=True, exist_ok=True)
    good, new, result, report = (
        str(folder / name) for name in ("good.csv", "today.csv", "result.csv", "report.html")
    )
    taken = [path for path in (good, new, result, report) if Path(path).exists()]
    if taken and not _is_ours(Path(good)):
        raise OffkilterError(f"The demo would overwrite {taken[0]}. Name another folder with -o.")
    write_table(table[np.sort(benign[:split])].drop("diagnosis"), good)
    write_table(table[today], new)
    terminal.show(
        [
            "Cell measurements from the Wisconsin breast-cancer study (Wolberg, Street and "
            "Mangasarian).",
            f"good.csv has {split} benign samples. today.csv has {len(today)} others, of which "
            f"{_N_MALIGNANT} are malignant.",
            "",
            f"$ offkilter check {good} {new} --alpha {_ALPHA} -o {result} --report {report}",
            "",
        ]
    )
    outputs = Output(output=result, report=report)
    check(
        good,
        new,
        outputs=outputs,
        fitting=Fitting(alpha=_ALPHA),
        choices=Columns(),
        reading=Reading(),
    )
    found = pl.read_csv(result).filter("flagged")["diagnosis"]
    n_found = int((found == "malignant").sum())
    terminal.show(
        [
            "",
            f"Without seeing a diagnosis, it flagged {n_found} of the {_N_MALIGNANT} malignant "
            f"samples and {len(found) - n_found} of the {len(benign) - split} benign ones.",
            f"Open {report} in a browser.",
        ]
    )


def _is_ours(good: Path) -> bool:
    if not good.is_file():
        return False
    with good.open("rb") as file:
        return _OWN_HEADER in file.read(100)
