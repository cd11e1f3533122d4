"""Peak memory and time of the command line on files of growing size. Unix only.

python -m benchmarks.streaming [--rows 1000000 10000000] [--columns 20] [--formats csv parquet]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

_ROWS_AT_ONCE = 250_000
_MOST_MEBIBYTES, _MOST_GROWTH = 1024, 1.5


def write_rows(path: Path, n_rows: int, n_columns: int) -> None:
    """Correlated measurements with four decimals. Every file follows the same distribution."""
    import numpy as np
    import polars as pl

    from offkilter.tables.writing import TableWriter

    mixing = np.random.default_rng(0).normal(size=(n_columns, n_columns))
    rng, names = np.random.default_rng(n_rows), [f"sensor_{j}" for j in range(n_columns)]
    with TableWriter(path) as writer:
        for start in range(0, n_rows, _ROWS_AT_ONCE):
            x = rng.normal(size=(min(_ROWS_AT_ONCE, n_rows - start), n_columns)) @ mixing
            writer.write(pl.DataFrame(x.round(4), schema=names, orient="row"))


def made(path: Path, n_rows: int, n_columns: int) -> Path:
    """In a process of its own, because a command would inherit this one's peak memory."""
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=write_rows, args=(path, n_rows, n_columns))
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{path} could not be written.")
    return path


def measured(*arguments: object) -> tuple[float, float, float]:
    """The command's wall seconds, processor seconds and peak resident mebibytes."""
    command = [sys.executable, "-m", "offkilter", *map(str, arguments)]
    with TemporaryFile() as messages:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=messages, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            messages.seek(0)
            sys.exit(messages.read().decode())
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--commands", nargs="+", default=["fit", "check"], choices=["fit", "check"])
    parser.add_argument("--method", default="hotelling")
    parser.add_argument("--folder", help="Where the files stay until they are deleted.")
    options = parser.parse_args()

    peaks: dict[tuple[str, str], list[float]] = {}
    with TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        good, model = made(folder / "good.csv", 30_000, options.columns), folder / "model.okm"
        # These two also compile whatever has not been compiled yet.
        measured("fit", good, "-o", model, "--method", options.method)
        measured("check", model, good)
        print("| Command | Format | Rows | File, MiB | Seconds | CPU seconds | Peak, MiB |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for suffix in options.formats:
            for n_rows in sorted(options.rows):
                data = made(folder / f"data.{suffix}", n_rows, options.columns)
                arguments = {
                    "fit": (data, "-o", folder / "large.okm", "--method", options.method),
                    "check": (model, data, "-o", folder / f"result.{suffix}"),
                }
                for command in options.commands:
                    seconds, cpu, peak = measured(command, *arguments[command])
                    peaks.setdefault((command, suffix), []).append(peak)
                    print(
                        f"| {command} | {suffix} | {n_rows:,} | {data.stat().st_size >> 20:,} | "
                        f"{seconds:.1f} | {cpu:.1f} | {peak:,.0f} |",
                        flush=True,
                    )
    print()
    for (command, suffix), each in peaks.items():
        growth = each[-1] / each[0]
        met = max(each) < _MOST_MEBIBYTES and growth <= _MOST_GROWTH
        print(f"{command}, {suffix}: the peak grows {growth:.2f}x. {'Met' if met else 'MISSED'}.")


if __name__ == "__main__":
    main()
