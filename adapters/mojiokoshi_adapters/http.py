"""What the adapters share in reading HTTP replies and addresses."""

import ipaddress
import math
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from mojiokoshi_relay.adapter import Reply


def seconds(value: Any) -> float | None:
    """Reads a wait from a header or a body. Gives None if it is absent or no number."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def by_their_clock(moment: float, fresh: Reply) -> float:
    """Converts a time on this machine's clock to the clock of the server that has just replied."""
    date = parsedate_tz(fresh.headers.get("Date", ""))
    return moment + mktime_tz(date) - time.time() if date else moment


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
