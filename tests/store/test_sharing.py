"""Real relays that share their sources on a real PostgreSQL."""

import asyncio
import re
import signal
import time
from collections import Counter
from functools import partial
from typing import NamedTuple

from tests.harness import Process, attachments, eventually, lines, says, text, unpaced
from tests.probes import Routes, report

_HEARD = re.compile(r'^moji_relay_sessions{source="(\w+)",state="connected"} 1', re.MULTILINE)


class Running(NamedTuple):
    process: Process
    routes: Routes

    async def heard(self):
        """The sources whose meeting it is listening to."""
        return set(_HEARD.findall((await self.routes.get("/metrics"))[1]))


async def talk(sessions, newest):
    """For ever, in each meeting in turn. Each line is revised when the next is said."""
    earlier = {}
    while True:
        for name, session in sessions.items():
            n = len(said := newest[name])
            said[line := session.say("佐藤", f"発言{n}。")] = f"佐藤: 発言{n}。"
            if name in earlier:
                session.say("佐藤", f"訂正{n - 1}。", "refined", earlier[name])
                said[earlier[name]] = f"佐藤: 訂正{n - 1}。"
            earlier[name] = line
            await asyncio.sleep(0.3)


async def test_twelve_meetings_outlive_relays_that_join_stop_die_and_freeze(
    shell, http, postgres, service, slack, discord, synapse
):
    async def launch():
        routes = Routes(http)
        return Running(await shell.daemon(env={"MOJI_RELAY_LISTEN": routes.listen}), routes)

    async def divide(event, *relays):
        """Until these listen to a like number each, and to every meeting once."""

        async def counts():
            await asyncio.sleep(0.2)
            heard = [await each.heard() for each in relays]
            return [*map(len, heard), len(set().union(*heard))]

        began = time.monotonic()
        await eventually(counts, [12 // len(relays)] * len(relays) + [12], seconds=45)
        print(f"{event}: every meeting is heard after {time.monotonic() - began:.1f} s")

    async def go_on():
        spoken = {name: len(newest[name]) for name in rooms}
        await eventually(lambda: all(len(newest[name]) > spoken[name] for name in rooms))
        for name, room in rooms.items():
            await says(room, f"{spoken[name]}。")

    async def sockets_of(*relays):
        return {name: list(sessions[name].outboxes) for x in relays for name in await x.heard()}

    def are_undisturbed(sockets):
        return all(list(sessions[name].outboxes) == sockets[name] for name in sockets)

    rooms = {}
    for n in range(4):
        rooms |= {f"s{n}": slack.room(), f"d{n}": discord.room(), f"m{n}": await synapse.room()}
    keys = {name: service.add_key() for name in rooms}
    source = {"base_url": service.base_url, "poll_seconds": 5}
    settings = {
        "language": "en",
        "store": postgres.database(),
        "share_sources": True,
        "reconnect_grace_seconds": 0,
        "sources": {name: source | {"api_key": key} for name, key in keys.items()},
        "destinations": {f"to-{name}": unpaced(room, source=name) for name, room in rooms.items()},
    }
    shell.write(settings)
    sessions = {name: service.start_session(name, key=key) for name, key in keys.items()}
    newest = {name: {} for name in rooms}
    a, b = await asyncio.gather(launch(), launch())
    await divide("two started", a, b)
    talking = asyncio.create_task(talk(sessions, newest))
    await go_on()

    c = await launch()
    await divide("one joined", a, b, c)
    kept = await sockets_of(b, c)
    a.process.child.send_signal(signal.SIGTERM)
    await divide("one stopped", b, c)
    assert (await a.process.wait()).status == 0 and are_undisturbed(kept)
    a = await launch()
    await divide("it started again", a, b, c)
    await go_on()
    for name, room in rooms.items():
        assert "interrupted" not in (await text(room)).lower()
        assert max(Counter(await lines(room)).values()) == 1, name
    found = report(settings, shell.folder)
    assert [each["possible_duplicates"] for each in found["destinations"]] == [0] * 12
    assert [len(each["sources"]) for each in found["relays"]] == [4, 4, 4]
    assert not found["configs_differ"]

    kept = await sockets_of(a, c)
    b.process.child.send_signal(signal.SIGSTOP)
    await divide("one froze", a, c)
    assert are_undisturbed(kept)
    b.process.child.send_signal(signal.SIGCONT)
    await eventually(lambda: "another replica has taken over" in b.process.err)
    await divide("it woke", a, b, c)
    await go_on()

    kept = await sockets_of(a, b)
    await c.process.kill()
    await divide("one was killed", a, b)
    assert are_undisturbed(kept)
    await go_on()
    talking.cancel()
    for session in sessions.values():
        session.end()

    for name, room in rooms.items():
        await says(room, f"lines: {len(newest[name])}")
    counted = {x["source"]: x for x in report(settings, shell.folder)["destinations"]}
    for name, room in rooms.items():
        shown, spoken = Counter(await lines(room)), Counter(newest[name].values())
        if name.startswith("d"):
            assert shown >= spoken
            # A doubled post is two messages, and the first is never corrected.
            doubled = [m for m in await room.shown() if any(x in m.text for x in shown - spoken)]
            assert len(doubled) <= 2 * counted[name]["possible_duplicates"] <= 4
        else:
            assert shown == spoken
            assert len(await eventually(partial(attachments, room))) == 1
    # Or the absence of this notice, above, would prove nothing.
    assert any(["interrupted" in (await text(room)).lower() for room in rooms.values()])
