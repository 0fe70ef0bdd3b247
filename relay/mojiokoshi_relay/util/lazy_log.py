"""A log that imports structlog, which is slow, at first use. `pause` never logs, so skips it."""

from typing import Any


class _LazyLog:
    def __getattr__(self, method: str) -> Any:
        import structlog

        return getattr(structlog.get_logger(), method)


log = _LazyLog()
