"""The log, for modules that `pause` imports. It logs nothing, and structlog is slow to import."""

from typing import Any


class _LazyLog:
    def __getattr__(self, method: str) -> Any:
        import structlog

        return getattr(structlog.get_logger(), method)


log = _LazyLog()
