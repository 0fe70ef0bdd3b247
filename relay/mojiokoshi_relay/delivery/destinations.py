"""One source's destinations: hands each meeting to those that want it, and takes it back."""

from collections.abc import Collection, Mapping

from mojiokoshi_relay.config.selection import Selection
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.messages import FeedRecord
from mojiokoshi_relay.model.transcript import key_of
from mojiokoshi_relay.store import renames
from mojiokoshi_relay.store.health import Health


class Destinations:
    def __init__(self, workers: Mapping[str, Worker]) -> None:
        self._workers = workers
        self.healths: dict[str, Health] = {name: each.health for name, each in workers.items()}
        self.selections: dict[str, Selection] = {
            name: each.destination.selection for name, each in workers.items()
        }

    def assign(self, meeting: Meeting, names: Collection[str]) -> None:
        """Gives the meeting to these. At our others it ends with what was heard."""
        for name, worker in self._workers.items():
            record = meeting.feeds.get(name)
            if name in names:
                record = record or _new_feed(meeting, name)
                if meeting in worker.feeds and record.last_line is None:
                    continue
                if record.last_line is not None and meeting not in worker.feeds:
                    record.cursor = record.urgent_cursor = min(record.cursor, record.last_line)
                record.done_at = record.delivered_at = record.last_line = None
                worker.add(meeting, record)
            elif record and meeting in worker.feeds and record.last_line is None:
                record.last_line = meeting.last_change
            else:
                continue
            meeting.changed()
            meeting.store.save(record)

    def resume(self, meeting: Meeting) -> None:
        for name, record in meeting.feeds.items():
            if name in self._workers and record.done_at is None:
                self._workers[name].add(meeting, record)

    def finish(self, meeting: Meeting) -> None:
        for worker in self._workers.values():
            worker.finish(meeting)

    def rename(self, meeting: Meeting, former: str, name: str) -> None:
        """Unless the destination shows this meeting already, it goes on with `former`'s feed."""
        own = meeting.feeds.get(name)
        if former not in meeting.feeds or (own and own.address):
            return
        record = meeting.feeds[name] = meeting.feeds.pop(former)
        record.destination = name
        if own:
            record.done_at, record.last_line = own.done_at, own.last_line
            meeting.store.submit(renames.drop_empty_feed, own.key)
        meeting.store.save(record)
        self.resume(meeting)


def _new_feed(meeting: Meeting, name: str) -> FeedRecord:
    # A feed keeps its key through a rename, so the key that the name gives may be taken.
    session, taken = meeting.session.key, {each.key for each in meeting.feeds.values()}
    key = key_of(session, name)
    while key in taken:
        key = key_of(key)
    record = meeting.feeds[name] = FeedRecord(key, session, name)
    return record
