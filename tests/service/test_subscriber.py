"""The subscriber's timing and decisions, with a fake socket in virtual time."""

import asyncio
import json
from itertools import pairwise

import pytest

from mojiokoshi_relay.service.errors import ServiceError, ShapeError
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import subscribe
from mojiokoshi_relay.util.errors import FixNeeded
from tests.service.frames import error, said, utterance, welcome
from tests.service.listener import Recorder

pytestmark = pytest.mark.looptime

DROP = object()
END = {"type": "session_ended"}


def now():
    return asyncio.get_running_loop().time()


class FakeSocket:
    """Plays a script after `hello`: a number is a pause, and `DROP` loses the connection."""

    def __init__(self, *script, pongs=True):
        self.script = script
        self.pongs = pongs
        self.sent = []
        self.closed = False
        self._inbox = asyncio.Queue()

    async def send(self, text):
        message = json.loads(text)
        self.sent.append((now() - self.opened_at, message))
        if message["type"] == "hello":
            self._player = asyncio.create_task(self._play())
        elif self.pongs:
            self._inbox.put_nowait({"type": "pong"})

    async def recv(self, decode):
        if (message := await self._inbox.get()) is DROP:
            raise ConnectionResetError
        return json.dumps(message).encode()

    async def close(self):
        self.closed = True
        self._player.cancel()
        self._inbox.put_nowait(DROP)

    async def _play(self):
        for step in self.script:
            if isinstance(step, int | float):
                await asyncio.sleep(step)
            else:
                self._inbox.put_nowait(step)


class FakeTokens:
    def __init__(self, *failures, lifetime=3600):
        self.failures = list(failures)
        self.lifetime = lifetime
        self.minted = []

    async def get(self):
        if self.failures:
            raise self.failures.pop(0)
        if not self.minted or self.expired():
            self.minted.append(now())
        return f"token{len(self.minted)}"

    def expired(self):
        return now() - self.minted[-1] >= self.lifetime


class Run(Recorder):
    """Each connect takes the next of `sockets`; one too many fails the test."""

    def __init__(self, *sockets, tokens=None):
        super().__init__()
        self.sockets = list(sockets)
        self.tokens = tokens or FakeTokens()
        self.began = now()
        self.connected_at = []

    def clock(self):
        return now() - self.began

    async def connect(self, url):
        self.connected_at.append(self.clock())
        socket = self.sockets[len(self.connected_at) - 1]
        if isinstance(socket, Exception):
            raise socket
        socket.opened_at = now()
        return socket

    async def stop(self):
        async with asyncio.timeout(10_000):
            return await subscribe("wss://unused", self.tokens, self, self.connect, self.clock)


def ending():
    return FakeSocket(welcome(), END)


async def test_it_says_hello_and_passes_on_all_but_partials():
    socket = FakeSocket(
        welcome(recent=[utterance(text="前")]),
        1,
        said(utteranceId="u2", stage="partial", text="こ"),
        {"type": "caption"},
        error("rate_limited", fatal=False),
        2,
        said(utteranceId="u2", text="今"),
        END,
    )
    run = Run(socket)
    assert await run.stop() is Stop.ENDED
    assert socket.sent == [(0, {"type": "hello", "protocolVersion": 1, "token": "token1"})]
    assert run.welcomes == [("m1", ["前"])]
    assert [(speech.text, speech.first_seen_at) for speech in run.speech] == [("今", 1)]
    assert (len(run.problems), run.drops, socket.closed) == (1, [], True)


async def test_it_pings_every_fifteen_seconds_from_welcome():
    socket = FakeSocket(2, welcome(), 20, said(), 30, END)
    await Run(socket).stop()
    assert socket.sent[1:] == [(at, {"type": "ping"}) for at in (17, 32, 47)]


async def test_ten_seconds_of_silence_after_a_ping_reconnect():
    silent = FakeSocket(welcome(), 3, said(), pongs=False)
    run = Run(silent, ending())
    await run.stop()
    assert silent.closed
    assert run.drops == [3]
    assert 25.25 <= run.connected_at[1] <= 25.5


async def test_any_frame_answers_a_ping():
    run = Run(FakeSocket(welcome(), 24, {"type": "caption"}, 10, END, pongs=False))
    assert await run.stop() is Stop.ENDED


class Slow(Run):
    async def heard(self, speech):
        await asyncio.sleep(100)
        await super().heard(speech)


async def test_a_slow_listener_does_not_hide_when_the_socket_was_lost():
    run = Slow(FakeSocket(welcome(), 2, said(), 1, said(), DROP), ending())
    await run.stop()
    assert (len(run.speech), run.drops) == (2, [2])


async def test_a_slow_listener_is_not_taken_for_a_silent_service():
    run = Slow(FakeSocket(welcome(), said(), 200, END))
    assert await run.stop() is Stop.ENDED
    assert (len(run.speech), run.drops) == (1, [])


async def test_a_socket_that_never_welcomes_is_replaced():
    run = Run(FakeSocket(said()), ending())
    await run.stop()
    assert 15.25 <= run.connected_at[1] <= 15.5
    assert (run.speech, run.drops, len(run.problems)) == ([], [], 1)


async def test_failed_connects_back_off_and_one_loss_is_told_once():
    run = Run(FakeSocket(welcome(), DROP), *[ConnectionRefusedError()] * 7, ending())
    await run.stop()
    waits = [after - before for before, after in pairwise(run.connected_at)]
    for wait, longest in zip(waits, (0.5, 1, 2, 4, 8, 16, 30, 30), strict=True):
        assert longest / 2 <= wait <= longest
    assert run.drops == [0]


@pytest.mark.parametrize(("lived", "longest"), [(9, 8), (11, 0.5)])
async def test_the_backoff_resets_ten_seconds_past_welcome(lived, longest):
    run = Run(*[TimeoutError()] * 4, FakeSocket(5, welcome(), lived, DROP), ending())
    await run.stop()
    assert longest / 2 <= run.connected_at[5] - run.connected_at[4] - 5 - lived <= longest


@pytest.mark.parametrize("stop", [stop for stop in Stop if stop not in (Stop.ENDED, Stop.REFUSED)])
async def test_a_final_error_stops_without_a_drop(stop):
    run = Run(FakeSocket(welcome(), error(stop.value), DROP))
    assert await run.stop() is stop
    assert run.drops == []


@pytest.mark.parametrize(
    ("code", "least", "most"), [("rate_limited", 30, 30), ("internal", 0.25, 0.5), ("x", 0.25, 0.5)]
)
async def test_other_fatal_errors_reconnect(code, least, most):
    run = Run(FakeSocket(welcome(), error(code)), ending())
    await run.stop()
    assert least <= run.connected_at[1] <= most
    assert run.drops == [0]


async def test_an_expired_token_is_replaced_and_a_refused_fresh_one_is_final():
    fresh = FakeSocket(error("unauthorized"))
    run = Run(FakeSocket(welcome(), 3600, error("unauthorized")), fresh)
    assert await run.stop() is Stop.UNAUTHORIZED
    assert fresh.sent[0][1]["token"] == "token2"


async def test_a_passing_failure_to_mint_is_a_failed_connect():
    limited = ServiceError("limited", transient=True, retry_after=7)
    run = Run(ending(), tokens=FakeTokens(limited, ShapeError("no token")))
    assert await run.stop() is Stop.ENDED
    assert 7.5 <= run.connected_at[0] <= 8
    assert run.problems == ["no token"]


@pytest.mark.parametrize(
    ("code", "stop", "problems"),
    [("session_ended", Stop.ENDED, []), ("invalid_request", Stop.REFUSED, ["refused"])],
)
async def test_a_lasting_failure_to_mint_stops(code, stop, problems):
    run = Run(tokens=FakeTokens(ServiceError("refused", code=code, status=400)))
    assert await run.stop() is stop
    assert run.problems == problems


async def test_a_refused_key_is_let_through():
    with pytest.raises(FixNeeded):
        await Run(tokens=FakeTokens(FixNeeded("refused", "renew it"))).stop()


async def test_the_listeners_own_failure_is_not_taken_for_the_networks():
    class Full(Run):
        async def heard(self, speech):
            raise OSError("disk full")

    socket = FakeSocket(welcome(), said())
    with pytest.raises(OSError, match="disk full"):
        await Full(socket).stop()
    assert socket.closed


async def test_cancelling_closes_at_once_and_leaves_no_task():
    before = asyncio.all_tasks()
    socket = FakeSocket(welcome())
    run = Run(socket)
    task = asyncio.create_task(run.stop())
    await asyncio.sleep(20)
    task.cancel()
    await asyncio.wait([task])
    assert (task.cancelled(), socket.closed, run.clock(), run.drops) == (True, True, 20, [])
    assert asyncio.all_tasks() == before
