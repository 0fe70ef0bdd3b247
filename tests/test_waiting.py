import asyncio
import socket
import time

from mojiokoshi_relay.util.waiting import doze


async def test_a_doze_lets_ready_work_go_first_and_reads_what_arrived_during_it(monkeypatch):
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours)
    events = []

    def sleep(seconds):
        events.append("asleep")
        theirs.send(b"frame")

    async def work():
        await asyncio.sleep(0)
        events.append("sent")
        events.append(await reader.read(5))

    monkeypatch.setattr(time, "sleep", sleep)
    task = asyncio.create_task(work())
    await doze(0.04)
    assert events == ["sent", "asleep", b"frame"]
    await task
    writer.close()
    theirs.close()
