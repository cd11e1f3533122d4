"""Time the headline cases beside the peers, on all cores, and print a Markdown table."""

import argparse
import warnings

from benchmarks.cases import Case, all_cases
from benchmarks.measuring import duration, machine, measure

OURS = "offkilter"
HEADER = "| Case | offkilter | Peers | Ratio to the fastest | Target |\n|---|---|---|---|---|"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose name has every word")
    parser.add_argument("--quick", action="store_true", help="smaller tables and fewer repeats")
    parser.add_argument("--memory", action="store_true", help="add the rise in memory")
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
    warnings.simplefilter("ignore")  # peers warn freely
    print(machine(), end="\n\n")
    if options.quick:
        print("A quick run. The targets are set for the sizes of a full one.", end="\n\n")
    print(HEADER)
    for case in cases:
        print(table_row(case, options.quick, options.memory), flush=True)


def table_row(case: Case, quick: bool, memory: bool) -> str:
    seconds, cells = {}, {}
    for name, contender in {OURS: case.ours, **case.peers}.items():
        try:
            seconds[name], rise = measure(contender(), budget=0.2 if quick else 2)
        except ModuleNotFoundError as error:
            if name == OURS:
                raise
            cells[name] = f"skipped ({error.name} is not installed)"
            continue
        cells[name] = duration(seconds[name])
        if memory and rise is not None and case.in_process:
            cells[name] += f" ({rise:,.0f} MiB)"
    ours = seconds.pop(OURS)
    ratio = min(seconds.values()) / ours if seconds else None
    peers = "; ".join(f"{name} {cells[name]}" for name in case.peers)
    shown_ratio = "" if ratio is None else f"{ratio:,.{2 if ratio < 3 else 1}f}x"
    row = case.name, cells[OURS], peers, shown_ratio, verdict(ratio, case.target)
    return f"| {' | '.join(row)} |"


def verdict(ratio: float | None, target: float | None) -> str:
    if target is None:
        return ""
    outcome = "not measured" if ratio is None else "met" if ratio >= target else "**missed**"
    return f"{round(target, 2):g}x, {outcome}"


if __name__ == "__main__":
    main()
