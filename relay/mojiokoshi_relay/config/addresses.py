"""Says why the address in `listen` or `web` cannot be listened on."""

import errno
from typing import Literal

from mojiokoshi_relay.config.keys import Address
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import FixNeeded, Problem
from mojiokoshi_relay.util.system_words import system_words

_PAGE_PORT_IN_USE = Problem(
    "cannot serve the page on {place} ({why})",
    "stop what is using that port, or give another address in `web` or with --port",
)
_BAD_PAGE_ADDRESS = Problem(
    "cannot serve the page on {place} ({why})",
    "give `web` an address of this computer, and a port above 1023",
)


def unbindable(key: Literal["listen", "web"], address: Address, error: Exception) -> FixNeeded:
    """Gives the error that `check` and `run` both show for an address that cannot be bound."""
    if not isinstance(error, OSError):
        return problems.BAD_HOST.error(place=address)
    if error.errno == errno.EADDRINUSE:
        problem = problems.PORT_IN_USE if key == "listen" else _PAGE_PORT_IN_USE
    else:
        problem = problems.BAD_ADDRESS if key == "listen" else _BAD_PAGE_ADDRESS
    return problem.error(place=address, why=system_words(error))
