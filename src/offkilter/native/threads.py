"""Spreading work over Python threads. numba's own pools would kill a process that forks."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the pools are listed)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from offkilter import progress
from offkilter.native.pool import WorkerPool

# A new thread starts with the default, so work spread from within spread work stays serial.
_n_threads: ContextVar[int] = ContextVar("n_threads", default=1)
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)
_usable_cores = cache(cpu_count)
_pool = cache(WorkerPool)


@contextmanager
def using(n_jobs: int | None) -> Iterator[None]:
    """Let `spread` use `n_jobs` threads (None or -1: every core), with BLAS held to one."""
    n_jobs = n_jobs or -1
    token = _n_threads.set(n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs))
    try:
        with _single_blas:
            yield
    finally:
        _n_threads.reset(token)


def spread[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> list[Result]:
    """`work(item)` for each item, in order. With a label, the items count as progress."""
    n_threads = min(_n_threads.get(), len(items))
    with progress.task(label, len(items)) as advance:

        def step(item: Item) -> Result:
            result = work(item)
            advance(1)
            return result

        if n_threads <= 1:
            return [step(item) for item in items]
        return _in_threads(step, items, n_threads)


def stop_if_cancelled() -> None:
    """Call this in long loops: Ctrl-C reaches only the main thread by itself."""
    cancelled = _cancelled.get()
    if cancelled is not None and cancelled.is_set():
        raise KeyboardInterrupt


def slices(n_rows: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` rows. They do not depend on the number of threads."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def _in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list:
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    cancelled = threading.Event()

    def drain() -> None:
        serial, watching = _n_threads.set(1), _cancelled.set(cancelled)
        try:
            while not cancelled.is_set() and (index := next(waiting, None)) is not None:
                results[index] = work(items[index])
        except BaseException as error:
            if not cancelled.is_set():
                failures.append(error)
            cancelled.set()
        finally:
            _n_threads.reset(serial)
            _cancelled.reset(watching)

    failures: list[BaseException] = []
    with _pool().helping(drain, n_threads - 1) as await_helpers:
        try:
            drain()
            await_helpers()
        finally:
            cancelled.set()
    if failures:
        raise failures[0]
    return results


class _SingleBlas:
    """Holds BLAS to one thread while anyone is inside. The setting is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._restore: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._restore = [(pool, pool.get_num_threads()) for pool in _blas_pools()]
                for pool, _ in self._restore:
                    pool.set_num_threads(1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for pool, n_threads in self._restore:
                    pool.set_num_threads(n_threads)

    def renew_lock(self) -> None:
        self._lock = threading.Lock()


@cache
def _blas_pools() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


_single_blas = _SingleBlas()
if hasattr(os, "register_at_fork"):
    # Neither the pool's threads nor the one that held the lock exist in the child.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_single_blas.renew_lock)
