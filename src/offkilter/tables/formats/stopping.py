"""Ctrl-C or SIGTERM as the end of a pipe, so that every row that has come is still answered."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@dataclass
class Stop:
    signal: int = 0  # the number of the one that came
    is_waiting: bool = False


class _WokenError(Exception):
    pass


_stop = Stop()


@contextmanager
def signals_end_pipes() -> Iterator[Stop]:
    """A second signal is not put off: it raises KeyboardInterrupt wherever the work is."""
    global _stop

    def handle(number: int, frame: object) -> None:
        if stop.signal:
            raise KeyboardInterrupt
        stop.signal = number
        if stop.is_waiting:
            raise _WokenError

    stop = _stop = Stop()
    is_main = threading.current_thread() is threading.main_thread()  # no other may set handlers
    numbers = [getattr(signal, name) for name in _SIGNALS if is_main and hasattr(signal, name)]
    heeded = [each for each in numbers if signal.getsignal(each) != signal.SIG_IGN]  # as by nohup
    earlier = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield stop
    finally:
        _stop = Stop()
        for number, handler in earlier.items():
            signal.signal(number, handler or signal.SIG_DFL)


def is_stopped() -> bool:
    return bool(_stop.signal)


def until_stopped(read: Callable[[int], bytes], size: int) -> bytes:
    """What `read` waits for, or nothing once a signal has come."""
    try:
        _stop.is_waiting = True
        try:
            return b"" if _stop.signal else read(size)
        finally:
            _stop.is_waiting = False
    except _WokenError:
        return b""
