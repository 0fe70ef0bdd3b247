"""Turns the frames of one session's socket into events. No I/O."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from mojiokoshi_relay.model.transcript import Utterance
from mojiokoshi_relay.service import wire
from mojiokoshi_relay.service.errors import ShapeError, word
from mojiokoshi_relay.service.parsing import (
    ReportUnreadable,
    capped,
    decode,
    read,
    read_each,
)
from mojiokoshi_relay.util.translation import Text

MOST_PARTIALS = 128
MOST_SPEAKERS = 1_000
MOST_TRACKS = 1_000

V = TypeVar("V")
Named = Callable[[str, str], None]
"""Takes a speaker's id and display name."""

_UNUSED_TYPES = ("pong", "speech_started", "speech_ended", "speaker_removed", "track_closed")
_SNAPSHOT_FIELDS = {"speakers", "tracks", "recent"}


@dataclass(frozen=True, slots=True)
class Welcomed:
    session_id: str | None
    recent: list[Utterance]


@dataclass(frozen=True, slots=True)
class Ended:
    pass


Event = Utterance | Welcomed | Ended | wire.SocketError


def _remember(known: dict[str, V], key: str, value: V, most: int) -> None:
    """Stores `value` under `key`, and keeps only the `most` keys that were stored last."""
    known.pop(key, None)
    known[key] = value
    if len(known) > most:
        del known[next(iter(known))]


class SpeakerNames:
    """Names each utterance's speaker.

    A speaker who leaves is not forgotten, since their line can still be finished or refined.
    """

    def __init__(self, named: Named | None = None) -> None:
        self._named = named
        self._names: dict[str, str] = {}
        self._owners: dict[str, str] = {}

    def add_speaker(self, speaker: wire.Speaker) -> None:
        # A space keeps a blank name apart from an unknown one, which could be an excluded name.
        _remember(self._names, speaker.speaker_id, speaker.display_name or " ", MOST_SPEAKERS)
        if self._named:
            self._named(speaker.speaker_id, self._names[speaker.speaker_id])

    def add_track(self, track: wire.Track) -> None:
        _remember(self._owners, track.track_id, track.speaker_id or "", MOST_TRACKS)

    def add_all(
        self,
        speakers: Iterable[object] | None,
        tracks: Iterable[object] | None,
        what: str,
        report: ReportUnreadable,
    ) -> None:
        for speaker in read_each(wire.Speaker, speakers, f"{what}.speakers", report):
            self.add_speaker(speaker)
        for track in read_each(wire.Track, tracks, f"{what}.tracks", report):
            self.add_track(track)

    def utterance(
        self, sent: wire.ExportedUtterance, first_seen_at: float | None = None
    ) -> Utterance:
        speaker_id = sent.speaker_id or _recall(self._owners, sent.track_id)
        start, end = sent.started_at, sent.ended_at
        return Utterance(
            utterance_id=sent.utterance_id,
            revision=sent.revision,
            refined=sent.stage == "refined",
            speaker_id=speaker_id,
            speaker=_recall(self._names, speaker_id) or sent.display_name or "",
            text=sent.text,
            started_at=start.seconds,
            ended_at=end.seconds if end and end.relative == start.relative else None,
            relative=start.relative,
            first_seen_at=first_seen_at,
        )


def _recall(known: dict[str, str], key: str | None) -> str:
    """Gives the value of `key` and marks it as recent, so an active speaker is never forgotten."""
    if key is None or key not in known:
        return ""
    known[key] = known.pop(key)
    return known[key]


class FrameReader:
    """Reads one session's frames, and keeps what it has learned across reconnects."""

    def __init__(self, report: ReportUnreadable, named: Named | None = None) -> None:
        self._report = report
        self._names = SpeakerNames(named)
        self._first_seen: dict[str, float] = {}

    def read(self, frame: bytes | str, now: float) -> Event | None:
        """Gives the frame's event, if it has one. An unreadable frame is reported, not raised."""
        try:
            return self._event(decode(frame, "message", self._report), now)
        except ShapeError as error:
            self._report(str(error))
            return None

    def _event(self, message: Any, now: float) -> Event | None:
        report = self._report
        if not isinstance(message, dict):
            raise ShapeError.of("message", Text("not an object"), message)
        match kind := message.get("type"):
            case "utterance":
                if not self._noted_partial(message.get("utterance"), now):
                    sent = read(wire.UtteranceMessage, message, kind, report).utterance
                    return self._utterance(sent, message, kind, report)
            case _ if kind in _UNUSED_TYPES:
                pass
            case "speaker_upserted":
                self._names.add_speaker(read(wire.SpeakerUpserted, message, kind, report).speaker)
            case "track_opened":
                self._names.add_track(read(wire.TrackOpened, message, kind, report).track)
            case "welcome":
                return self._welcomed(message, now)
            case "session_ended":
                return Ended()
            case "error":
                return read(wire.SocketError, message, kind, report)
            case None:
                raise ShapeError.of("message", Text("missing type"), message)
            case _:
                raise ShapeError.of(word(kind), Text("unknown message type"), message)
        return None

    def _noted_partial(self, sent: Any, now: float) -> bool:
        """Tells whether `sent` is a partial, and notes when its utterance was first seen.

        Most frames are partials and none is relayed, so they bypass the models.
        """
        if not isinstance(sent, dict) or sent.get("stage") != "partial":
            return False
        given = sent.get("utteranceId")
        if not isinstance(given, str | int) or len(key := str(given)) > wire.MOST_ID_CHARACTERS:
            return False
        if key not in self._first_seen:
            _remember(self._first_seen, key, now, MOST_PARTIALS)
        return True

    def _utterance(
        self, sent: wire.Utterance, arrived: object, what: str, report: ReportUnreadable
    ) -> Utterance | None:
        if sent.stage == "partial":
            return None
        utterance = self._names.utterance(sent, self._first_seen.get(sent.utterance_id))
        if not (utterance.speaker_id or utterance.speaker):
            report(str(ShapeError.of(what, Text("missing speakerId or a known trackId"), arrived)))
        return utterance

    def _welcomed(self, message: dict[str, Any], now: float) -> Welcomed:
        report = capped(self._report)
        welcome = read(wire.Welcome, message, "welcome", report)
        if not _SNAPSHOT_FIELDS & (welcome.model_fields_set | message.keys()):
            report(str(ShapeError.of("welcome", Text("missing speakers, tracks, recent"), message)))
        self._names.add_all(welcome.speakers, welcome.tracks, "welcome", report)
        recent = []
        for entry in welcome.recent or ():
            if self._noted_partial(entry, now):
                continue
            try:
                sent = read(wire.Utterance, entry, "welcome.recent", report)
            except ShapeError as error:
                report(str(error))
                continue
            if utterance := self._utterance(sent, entry, "welcome.recent", report):
                recent.append(utterance)
        return Welcomed(welcome.session_id, recent)
