"""Remembers a SIGHUP that comes while the relay starts. It imports little, so it can act early."""

import os
import signal
import sys


class KeptHangup:
    """A handler that only notes the signal, for `daemon/reload/hangups.py` to act on."""

    def __init__(self) -> None:
        self.came = False
        self.ends_with_terminal = False
        """Whether SIGHUP means stop. It is set now, since a closed terminal leaves no trace."""
        if sys.platform != "win32":
            under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
            self.ends_with_terminal = has_terminal() and not under_nohup

    def __call__(self, *_: object) -> None:
        self.came = True


def keep_hangups() -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, KeptHangup())


def has_terminal() -> bool:
    if sys.platform != "win32":
        try:
            os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
        except OSError:
            return False
    return True
