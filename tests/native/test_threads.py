import multiprocessing
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from offkilter.native import threads


def meet(n_threads):
    """Passes only if that many threads work at once."""
    barrier = threading.Barrier(n_threads, timeout=20)
    with threads.using(n_threads):
        return sorted(threads.spread(lambda _: barrier.wait(), range(n_threads)))


def test_callers_on_many_threads_each_get_their_helpers():
    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(meet, [3] * 30)) == [[0, 1, 2]] * 30


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_starts_helpers_of_its_own():
    meet(3)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply(meet, [3]) == [0, 1, 2]


def test_no_work_goes_on_after_a_failure():
    barrier, finished = threading.Barrier(2, timeout=20), []

    def work(item):
        barrier.wait()
        if threading.current_thread() is caller:
            raise ValueError(item)
        time.sleep(0.1)
        finished.append(item)

    caller = threading.current_thread()
    with threads.using(2), pytest.raises(ValueError):
        threads.spread(work, range(10))
    assert len(finished) == 1


def test_many_small_jobs_start_no_more_threads():
    meet(2)
    before = threading.active_count()
    with threads.using(2):
        for _ in range(2000):
            threads.spread(abs, range(2))
    assert threading.active_count() <= before


def test_idle_threads_let_go_of_the_data():
    barrier, items = threading.Barrier(2, timeout=20), np.zeros(2)
    watched, deadline = weakref.ref(items), time.monotonic() + 20
    with threads.using(2):
        threads.spread(lambda _: barrier.wait(), items)
    del items
    while watched() is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    assert watched() is None


def test_a_thread_can_spread_work_after_the_main_one_has_ended():
    script = """
import threading
from offkilter.native import threads

def late():
    threading.main_thread().join()
    with threads.using(2):
        print(threads.spread(abs, [-1, -2]))

threading.Thread(target=late).start()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "[1, 2]", run.stderr
