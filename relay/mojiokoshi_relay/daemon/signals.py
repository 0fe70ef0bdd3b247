"""Turns Ctrl-C, SIGTERM and a closing terminal into one future that the process can wait for."""

import asyncio
import contextlib
import functools
import signal
import sys
import time
from collections.abc import Iterator

import structlog

# Windows allows a closing window 5 s.
_CTRL_CLOSE_EVENT, _CLOSING_SECONDS = 2, 4.5


log = structlog.get_logger()


def note_signal(signalled: asyncio.Future[int], number: int) -> None:
    if not signalled.done():
        log.info("stopping")
        signalled.set_result(number)


@functools.cache
def _wait_when_window_closes() -> object:
    """Gives a handler for Windows, which the cache keeps alive for as long as the process runs.

    Windows ends a process as soon as the handlers of its closing window have returned, which would
    be before the stop is stored.
    """
    if sys.platform != "win32":
        return None
    import ctypes

    def handle(event: int) -> bool:
        if event == _CTRL_CLOSE_EVENT:
            signal.raise_signal(signal.SIGINT)
            time.sleep(_CLOSING_SECONDS)
        return event == _CTRL_CLOSE_EVENT

    handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(handle)
    ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    return handler


@contextlib.contextmanager
def stop_signals(stops_at_hangup: bool) -> Iterator[asyncio.Future[int]]:
    loop = asyncio.get_running_loop()
    signalled: asyncio.Future[int] = loop.create_future()

    stop = functools.partial(note_signal, signalled)
    # Windows lacks the event loop's own signal handlers. SIGBREAK is Ctrl-Break there.
    numbers = [signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)]
    # Under nohup SIGHUP is ignored, and stays so.
    if (
        sys.platform != "win32"
        and stops_at_hangup
        and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    ):
        numbers.append(signal.SIGHUP)
    before = {
        each: signal.signal(each, lambda number, _: loop.call_soon_threadsafe(stop, number))
        for each in set(numbers)
    }
    _wait_when_window_closes()
    try:
        yield signalled
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
