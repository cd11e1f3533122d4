"""Threads that wait for work, since starting one costs as much as a small job.

ThreadPoolExecutor would start another whenever an idle one has yet to wake, and refuses work once
the main thread has ended.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Lock, Thread


class WorkerPool:
    """Has as many threads as were ever wanted at once."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        self._lock, self._n_wanted, self._n_started = Lock(), 0, 0

    @contextmanager
    def helping(self, work: Callable[[], None], count: int) -> Iterator[Callable[[], None]]:
        """Offer `work`, which never raises, to `count` threads. The function given, and leaving
        the context, withdraw the offers not yet taken and wait for the others."""
        offers: list[Future[None]] = [Future() for _ in range(count)]

        def settle() -> None:
            for offer in offers:
                if not offer.cancel():
                    offer.result()

        try:
            self._want(count)
            for offer in offers:
                self._jobs.put((offer, work))
            yield settle
        finally:
            settle()
            self._want(-count)

    def _want(self, more: int) -> None:
        with self._lock:
            self._n_wanted += more
            while self._n_started < self._n_wanted:
                Thread(target=self._serve, name="offkilter", daemon=True).start()
                self._n_started += 1

    def _serve(self) -> None:
        while True:
            offer, work = self._jobs.get()
            if offer.set_running_or_notify_cancel():
                offer.set_result(work())
            del work  # or an idle thread would keep the caller's table alive
