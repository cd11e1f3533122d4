"""polars' threads do not survive a fork, and a child that needs them would wait for ever."""

import os
import time
from functools import cache
from pathlib import Path
from threading import Thread

import polars as pl

from offkilter.errors import OffkilterError

_IMPORTED_BY = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # among the flags in Linux's /proc/self/stat


def check_threads() -> None:
    if not _has_threads(os.getpid()):
        raise OffkilterError(
            "Files cannot be read or written in a process that was forked after polars had "
            "started its threads. Start workers with multiprocessing.get_context('spawn') or "
            "'forkserver', or read the table before the fork."
        )


@cache
def _has_threads(process: int) -> bool:
    """A fork does no harm if the parent had not used polars, and only a trial can tell."""
    if process == _IMPORTED_BY and not _is_forked():
        return True
    trial = Thread(target=pl.scan_csv(b"a,b\n1,2\n").collect, daemon=True)
    trial.start()
    while trial.is_alive():
        busy = time.process_time()
        trial.join(1)
        if trial.is_alive() and time.process_time() - busy < 0.005:
            return False
    return True


def _is_forked() -> bool:
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
