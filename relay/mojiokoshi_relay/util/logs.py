"""Logs go to standard error, as text or JSON, and never hold a library's own words."""

import contextlib
import logging
import sys
from collections.abc import Collection

import structlog
from structlog.contextvars import merge_contextvars
from structlog.typing import EventDict, Processor

from mojiokoshi_relay.util.errors import unexpected
from mojiokoshi_relay.util.text import short_name

_LONGEST_VALUE = 1000


def configure(level: str, form: str, adapter_packages: Collection[str]) -> None:
    renderer: Processor
    if form == "json":
        stamper = structlog.processors.TimeStamper("iso")
        renderer = structlog.processors.JSONRenderer(ensure_ascii=False)
    else:
        stamper = structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S", utc=False)
        # On Windows, structlog needs another package for colours.
        colors = sys.stderr.isatty() and sys.platform != "win32"
        renderer = structlog.dev.ConsoleRenderer(colors=colors, sort_keys=False)
    structlog.configure(
        [merge_contextvars, structlog.processors.add_log_level, stamper, _as_plain_text, renderer],
        structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Output(),
    )
    logging.basicConfig(handlers=[_Bridge(adapter_packages)], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in adapter_packages:
        logging.getLogger(package).setLevel(level.upper())


class _Output:
    def msg(self, line: str) -> None:
        # The log may be on a full disk, and a failed write must not stop the relay.
        with contextlib.suppress(OSError):
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()

    debug = info = warning = error = critical = msg


class _Bridge(logging.Handler):
    """Passes `logging` records to structlog.

    Only an adapter's records keep their text, since libraries log URLs, frames and bodies.
    """

    def __init__(self, adapter_packages: Collection[str]) -> None:
        super().__init__()
        self._trusted = adapter_packages

    def emit(self, record: logging.LogRecord) -> None:
        log = structlog.get_logger()
        if record.name.partition(".")[0] in self._trusted:
            log.log(min(50, max(10, record.levelno // 10 * 10)), record.getMessage())
            return
        error = record.exc_info[1] if record.exc_info else None
        cause = unexpected(error) if error else f"at {record.filename}:{record.lineno}"
        log.debug("a library reported a problem", library=record.name, cause=cause)


def _as_plain_text(_logger: object, _method: str, event: EventDict) -> EventDict:
    # Ids and names come from outside, and could drive a terminal or forge a log line.
    return {
        key: short_name(value, _LONGEST_VALUE) if isinstance(value, str) else value
        for key, value in event.items()
    }
