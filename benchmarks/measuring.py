"""The time and the peak memory of one contender."""

import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.cases import Case, Contender, all_cases

OURS = "offkilter"


def contenders(case: Case) -> dict[str, Contender]:
    return {OURS: case.ours, **case.peers}


def median_seconds(contender: Contender, budget: float) -> float:
    """After one call to warm up, the median of the calls made within `budget` (at least one)."""
    work = contender()
    work()
    seconds: list[float] = []
    deadline = time.perf_counter() + budget
    while not seconds or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def peak_bytes(case_name: str, contender_name: str, quick: bool) -> int:
    """Peak resident memory of a fresh process that does the work once, imports and input too."""
    # A process started directly would inherit this one's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_own_peak_bytes, case_name, contender_name, quick).result()


def _own_peak_bytes(case_name: str, contender_name: str, quick: bool) -> int:
    import resource  # Unix only, and timing works without it

    case = next(case for case in all_cases(quick) if case.name == case_name)
    work = contenders(case)[contender_name]()
    work()
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(usage.ru_maxrss for usage in usages) * (1 if sys.platform == "darwin" else 1024)
