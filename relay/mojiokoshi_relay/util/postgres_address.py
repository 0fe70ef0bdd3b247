"""Tells a PostgreSQL address from a file's name, without the driver, which may not be installed."""

import re

_URL = re.compile(r"postgres(ql)?(\+\w+)?://")
_PAIRS = re.compile(
    r"(?=\w+\s*=)(.*\s)?(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=", re.DOTALL
)


def is_postgres_address(text: str) -> bool:
    """Tells whether `text` is an address that `psql` takes: a URL, or pairs like `host=db`."""
    return bool(_URL.match(text) or _PAIRS.match(text))
