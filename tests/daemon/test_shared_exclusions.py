"""An exclusion in one relay's file holds on every relay of a real PostgreSQL store."""

import asyncio
import signal

import pytest

from mojiokoshi_relay.actions import exclusions
from mojiokoshi_relay.actions.reload import ask_relay
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.daemon import process, signals
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.page import saving
from mojiokoshi_relay.settings import speakers
from mojiokoshi_relay.store import lease
from tests.daemon.pair import Pair
from tests.harness import eventually, lines, says, unpaced
from tests.simulation.speakers import NAME, NICKNAME, nicknamed


class Relays(Pair):
    """Either can be stopped, while the other goes on."""

    def prepare(self, slack, monkeypatch):
        self.rooms, self._stops, self._count = {name: slack.room() for name in "ab"}, [], 0
        for name, room in self.rooms.items():
            self.add(name, unpaced(room))
        usual = process._Daemon.__init__

        def noted(made, *arguments):
            usual(made, *arguments)
            self._stops.append(made._signalled)

        monkeypatch.setattr(process._Daemon, "__init__", noted)

    async def run(self, number):
        file = self._shell.folder / f"{number}.toml"
        self.relays.append(current := CurrentConfig(file, load(file)))
        self.tasks.append(asyncio.create_task(process.run(current)))
        await eventually(lambda: len(self._stops), len(self.relays))
        return current

    async def stop(self, current):
        index = self.relays.index(current)
        signals.note_signal(self._stops[index], signal.SIGTERM)
        await self.tasks[index]

    async def save(self, current, source, excluded):
        """As the page does."""
        edit = speakers.exclude_speaker(source, NAME, excluded)
        await saving.save(current, edit, None, alone=True)

    async def heard(self, session, speaker):
        """Whether a line of theirs is posted, in a meeting of the source `a`."""
        self._count += 1
        room, text = self.rooms["a"], f"line {self._count}."
        session.say(speaker, f"their {text}")
        session.say("佐藤", f"next {text}")
        await says(room, f"next {text}")
        return any(f"their {text}" in each for each in await lines(room))

    def entries(self, current, source):
        return self.query(exclusions.overview, current.config, source).entries


@pytest.fixture
async def relays(relay, shell, http, service, postgres, slack, monkeypatch):
    monkeypatch.setattr(process, "_tune_garbage_collector", lambda: None)
    # Each relay puts back the handlers that it found, and they stop in any order.
    handlers = {x: signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    both = Relays(shell, http, service, postgres.database(), relay.logs)
    both.prepare(slack, monkeypatch)
    yield both
    for each in reversed(both.relays):
        await both.stop(each)
    both.side.close()
    for number, handler in handlers.items():
        signal.signal(number, handler)


async def with_a_standby(relays):
    relays.settings["share_sources"] = False
    relays.write()
    active = await relays.run(0)
    await eventually(lambda: active.relay)
    return active, await relays.run(1), nicknamed(await relays.meeting("a"))


async def test_it_holds_for_a_source_that_another_relay_has_and_is_lifted_there(relays):
    await relays.start("a", "b")
    other, session = relays.relays[relays.holder("b")], nicknamed(await relays.meeting("a"))
    assert await relays.heard(session, NAME)
    await relays.save(other, "a", True)
    assert not await relays.heard(session, NICKNAME)
    await eventually(lambda: lines(relays.rooms["a"]), ["佐藤: next line 1.", "佐藤: next line 2."])

    (entry,) = relays.entries(holder := relays.relays[relays.holder("a")], "a")
    assert (entry.name, entry.is_own, len(entry.people)) == (NAME, False, 1)
    assert entry.running_files[0].endswith(other.file.name)
    relays.query(exclusions.lift_idle, holder.config, "a", NAME)
    assert not await relays.heard(session, NICKNAME)

    await relays.save(other, "a", False)
    assert await relays.heard(session, NICKNAME) and not relays.entries(holder, "a")


async def test_it_follows_a_source_that_moves_and_can_then_be_lifted(relays):
    await relays.start("a", "b")
    first, second = (relays.relays[relays.holder(name)] for name in "ab")
    await relays.save(first, "a", True)
    session = await relays.meeting("a")
    assert not await relays.heard(session, NAME)
    session.end()
    await relays.stop(first)
    await relays.hold("a b")
    session = nicknamed(await relays.meeting("a"))
    await second.reload()
    assert not await relays.heard(session, NICKNAME)
    assert any(each["event"].startswith("another config file excludes") for each in relays.logs)

    (entry,) = relays.entries(second, "a")
    assert not entry.running_files and entry.idle_files[0].endswith(first.file.name)
    relays.query(exclusions.lift_idle, second.config, "a", NAME)
    await second.reload()
    assert await relays.heard(session, NICKNAME)


async def test_a_name_in_both_files_holds_until_it_has_left_both(relays):
    relays.settings["sources"]["a"]["exclude_speakers"] = [NAME]
    await relays.start("a", "b")
    holder, other = (relays.relays[relays.holder(name)] for name in "ab")
    session = nicknamed(await relays.meeting("a"))
    assert not await relays.heard(session, NAME)
    await relays.save(holder, "a", False)
    assert not await relays.heard(session, NICKNAME)
    del relays.settings["sources"]["a"]["exclude_speakers"]
    relays.write(relays.relays.index(other))
    await ask_relay(relays.side)
    await holder.reload()
    assert await relays.heard(session, NICKNAME)


@pytest.mark.parametrize("same_file", [False, True])
async def test_a_standby_that_takes_over_with_an_older_config_keeps_it(relays, same_file):
    active, standby, session = await with_a_standby(relays)
    if same_file:
        # It read the file before the name was added, and hears of no reload.
        standby.config = load(active.file)
        relays.settings["sources"]["a"]["exclude_speakers"] = [NAME]
        relays.write(0)
        await active.reload_here()
    else:
        await relays.save(active, "a", True)
    assert not await relays.heard(session, NAME)
    await relays.stop(active)
    await eventually(lambda: standby.relay)
    assert not standby.config.sources["a"].exclude_speakers
    assert not await relays.heard(session, NICKNAME)


@pytest.mark.parametrize("how", ["its page", "by hand"])
async def test_what_a_standbys_file_gains_or_loses_counts_at_once(relays, how):
    active, standby, session = await with_a_standby(relays)
    for excluded in (True, False):
        if how == "its page":
            await relays.save(standby, "a", excluded)
        else:
            relays.settings["sources"]["a"]["exclude_speakers"] = [NAME] * excluded
            relays.write(1)
            await active.reload()
            await eventually(lambda: len(relays.entries(active, "a")), int(excluded))
            await active.relay.store.flush()
        assert await relays.heard(session, NAME) != excluded


async def test_a_removal_also_speaks_for_relays_that_are_gone(relays):
    """As for a container, whose machine has another name at each start."""
    relays.settings["sources"]["a"]["exclude_speakers"] = [NAME]
    active, standby, session = await with_a_standby(relays)
    assert not await relays.heard(session, NAME)
    await relays.stop(active)
    await eventually(lambda: standby.relay)
    assert not await relays.heard(session, NICKNAME)
    await relays.stop(standby)
    del relays.settings["sources"]["a"]["exclude_speakers"]
    relays.write(1)
    again = await relays.run(1)
    await eventually(lambda: again.relay and again.relay.sources and not relays.entries(again, "a"))
    assert await relays.heard(session, NICKNAME) and len(relays.query(lease.offers)) == 1
