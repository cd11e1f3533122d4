"""Where each batch is worked on: in this process, or on the workers of a Dask cluster."""

import operator
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Protocol

lazy import cloudpickle
lazy from distributed import Client, KilledWorker
lazy from distributed.comm import CommClosedError

from offkilter.errors import OffkilterError

_PATIENCE_SECONDS = 10
_WORKERLESS_SECONDS = 30
_MOST_IN_FLIGHT = 16


class Runner(Protocol):
    def __call__[Kept, Result](
        self, work: Callable[..., Result], jobs: Iterable[tuple[Kept, tuple]]
    ) -> Iterator[tuple[Kept, Result]]:
        """Each job is something to keep here and the arguments of `work`. Results keep order."""
        ...


def here[Result, Kept](
    work: Callable[..., Result], jobs: Iterable[tuple[Kept, tuple]]
) -> Iterator[tuple[Kept, Result]]:
    return ((kept, work(*arguments)) for kept, arguments in jobs)


@dataclass(frozen=True)
class Cluster:
    """Data goes inside tasks and is never scattered, so the scheduler can redo a lost task."""

    client: Any

    def __call__[Kept, Result](
        self, work: Callable[..., Result], jobs: Iterable[tuple[Kept, tuple]]
    ) -> Iterator[tuple[Kept, Result]]:
        shared = self._submit(cloudpickle.loads, cloudpickle.dumps(work))
        waiting: deque[tuple[Kept, Any]] = deque()
        for kept, arguments in jobs:
            waiting.append((kept, self._submit(operator.call, shared, *arguments)))
            if len(waiting) > min(self._n_threads(), _MOST_IN_FLIGHT):
                yield self._finished(*waiting.popleft())
        while waiting:
            yield self._finished(*waiting.popleft())

    def _n_threads(self) -> int:
        return sum(self.client.nthreads().values())

    def _submit(self, *task: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(*task, pure=False)

    def _finished[Kept](self, kept: Kept, future: Any) -> tuple[Kept, Any]:
        """Dask by itself would wait for ever for a worker to come."""
        staffed = time.monotonic()
        while True:
            with suppress(TimeoutError):
                return kept, future.result(timeout=1)
            if self._n_threads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > _WORKERLESS_SECONDS:
                address = self.client.scheduler.address
                raise OffkilterError(
                    f"The scheduler at {address} has no workers. Start some: dask worker {address}"
                )


@contextmanager
def runner_at(address: str | None) -> Iterator[Runner]:
    """The cluster whose scheduler listens at `address`, or this process if there is none."""
    if address is None:
        yield here
        return
    if find_spec("distributed") is None:
        raise OffkilterError(
            "--scheduler needs Dask, which is not installed. Run: pip install 'offkilter[dask]'"
        )
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise OffkilterError(
            f"No Dask scheduler answers at {address!r}. Give the address that it printed when it "
            "started, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            yield Cluster(client)
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise OffkilterError(
                f"The cluster could not finish a batch ({type(error).__name__}). Check that its "
                "scheduler is running, and that its workers have this version of offkilter and "
                "about 1 GiB of memory for each thread."
            ) from error
