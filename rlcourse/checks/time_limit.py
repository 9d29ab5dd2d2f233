"""Stopping an answer that never returns, without stopping the learner's kernel."""

import contextlib
import ctypes
import threading
import time
from collections.abc import Iterator


class Endless(BaseException):
    """Like KeyboardInterrupt, this gets past an answer's own `except Exception`."""


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise Endless in the calling thread once it has computed for `seconds`, or waited six times as long.

    Computing is counted on the CPU's clock, so that a busy machine fails no right answer.
    """
    caller, done = ctypes.c_ulong(threading.get_ident()), threading.Event()
    cpu, wall = time.process_time(), time.monotonic()

    def watch() -> None:
        while not done.wait(0.25):
            if max(time.process_time() - cpu, (time.monotonic() - wall) / 6) > seconds:
                # A signal would do only on Unix, and only in the main thread.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(caller, ctypes.py_object(Endless))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
