"""The time and the peak memory of one piece of work, and the machine that they were taken on."""

import ctypes
import platform
import re
import statistics
import time
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from joblib import cpu_count

Work = Callable[[], object]
_PACKAGES = ("numpy", "numba", "polars", "scikit-learn", "pyod", "coniferest", "isotree", "torch")
_STATUS = Path("/proc/self/status")


class Measure(NamedTuple):
    seconds: float
    mebibytes: float | None  # the rise in resident memory at its peak; measured only on Linux


def measure(work: Work, budget: float, warm: bool = False) -> Measure:
    """The median of the calls made within `budget`, after a first that shows the memory.

    If the code is known to be `warm` and that first call is long, it is not made again.
    """
    before, start = _restart_peak(), time.perf_counter()
    work()
    first = time.perf_counter() - start
    rise = None if before is None else max(0.0, _status("VmHWM") - before)
    seconds = [first] if warm and first > max(budget, 1) else []
    deadline = time.perf_counter() + (0 if seconds else budget)
    while not seconds or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return Measure(statistics.median(seconds), rise)


def _restart_peak() -> float | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def _status(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", _STATUS.read_text())[0]) / 1024


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    installed = {package.name: package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    return (
        f"{processor}, {cpu_count()} cores, {platform.system()}; "
        f"Python {platform.python_version()}, {versions}."
    )
