"""Runs `moji-relay` without the cost of a process, on a thread so that the fakes can answer."""

import asyncio
import io
import logging
import os
import re
import signal
import sys
from unittest import mock

import pytest
import structlog

from mojiokoshi_relay.cli import main
from tests.harness import Outcome, Shell


class Command(Shell):
    async def run(self, *arguments, typed="", env=None):
        stdin, out, err = (
            io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", write_through=True)
            for text in (typed, "", "")
        )
        argv = ["moji-relay", *map(str, arguments)]
        with (
            mock.patch.multiple(sys, argv=argv, stdin=stdin, stdout=out, stderr=err),
            mock.patch.dict(os.environ, env or {}),
            # Only the main thread may set a handler.
            mock.patch.object(signal, "signal"),
            mock.patch.multiple(logging.root, handlers=[], level=logging.root.level),
        ):
            status = await asyncio.to_thread(_status_of_main)
        structlog.reset_defaults()
        outcome = Outcome(status, *(stream.buffer.getvalue().decode() for stream in (out, err)))
        assert not re.search("unexpected |予期しない", outcome.out + outcome.err)
        return outcome


def _status_of_main():
    try:
        main()
    except SystemExit as leaving:
        if not isinstance(leaving.code, str):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1
    return 0


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("MOJI_RELAY_"):
            monkeypatch.delenv(name)
    return Command(tmp_path)
