"""Starts `moji-relay` as a real process that has its imports behind it.

They take over a second, and the tests start it hundreds of times. A test whose environment could
change what an import does gets a new interpreter instead.
"""

import asyncio
import multiprocessing
import os
import runpy
import signal
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(__name__, "pytest", "alembic.command", "psycopg"),
        *(f"mojiokoshi_relay.{name}" for name in ("cli", "page.serve", "actions.check")),
    ]
)


def can_fork(env):
    return all(name.startswith(("MOJI_RELAY_", "SLACK_")) for name in env)


class Forked:
    """As much of `asyncio.subprocess.Process` as the tests use."""

    def __init__(self, arguments, folder, env, streams):
        self._process = _CONTEXT.Process(target=_run, args=(arguments, folder, env, streams))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, folder, env, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, (name, file) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(os.open(file, os.O_WRONLY if number else os.O_RDONLY), number)
        mode, buffering = "w" if number else "r", 1 if name == "stderr" else -1
        stream = os.fdopen(number, mode, buffering, "utf-8", closefd=False)
        setattr(sys, name, stream)
    # Or each process would make the same keys, and Matrix would take new posts for repeats.
    sys.modules["mojiokoshi_relay.delivery.feed"]._KEYS.seed()
    sys.argv = ["moji-relay", *arguments]
    runpy.run_module("mojiokoshi_relay", run_name="__main__")
