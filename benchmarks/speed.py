"""Time offkilter beside its peers, on all cores, and print a Markdown table."""

import argparse
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from joblib import cpu_count

from benchmarks.cases import Case, all_cases
from benchmarks.measuring import OURS, contenders, median_seconds, peak_bytes

HEADER = "| Case | offkilter | Peers | Ratio to the fastest | Target |\n|---|---|---|---|---|"
PACKAGES = ("offkilter", "numpy", "numba", "scikit-learn", "pyod", "coniferest", "isotree", "torch")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose name has every word")
    parser.add_argument("--quick", action="store_true", help="smaller tables and fewer repeats")
    parser.add_argument("--memory", action="store_true", help="add each process's peak memory")
    parser.add_argument("--list", action="store_true", help="name the cases and run none")
    options = parser.parse_args()
    cases = [
        case
        for case in all_cases(options.quick)
        if all(word.lower() in case.name.lower() for word in options.words)
    ]
    if not cases:
        parser.error("no case has all these words in its name; --list shows the names")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return
    print(machine(), end="\n\n")
    if options.quick:
        print("A quick run. The targets are set for the sizes of a full one.", end="\n\n")
    print(HEADER)
    for case in cases:
        print(table_row(case, options.quick, options.memory), flush=True)


def table_row(case: Case, quick: bool, memory: bool) -> str:
    seconds, cells = {}, {}
    for name, contender in contenders(case).items():
        try:
            seconds[name] = median_seconds(contender, budget=0.2 if quick else 2)
        except ModuleNotFoundError as error:
            if name == OURS:
                raise
            cells[name] = f"skipped ({error.name} is not installed)"
            continue
        cells[name] = duration(seconds[name])
        if memory:
            cells[name] += f" ({peak_bytes(case.name, name, quick) / 2**20:,.0f} MiB)"
    ours = seconds.pop(OURS)
    ratio = min(seconds.values()) / ours if seconds else None
    peers = "; ".join(f"{name} {cells[name]}" for name in case.peers)
    shown_ratio = "" if ratio is None else f"{ratio:,.1f}x"
    row = case.name, cells[OURS], peers, shown_ratio, verdict(ratio, case.target)
    return f"| {' | '.join(row)} |"


def verdict(ratio: float | None, target: float | None) -> str:
    if target is None:
        return ""
    outcome = "not measured" if ratio is None else "met" if ratio >= target else "**missed**"
    return f"{target:g}x, {outcome}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    installed = {package.name: package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return (
        f"{processor}, {cpu_count()} cores, {platform.system()}; "
        f"Python {platform.python_version()}, {versions}. Median times, warm."
    )


if __name__ == "__main__":
    main()
