"""Turns the frames of one session's socket into events. No I/O."""

from dataclasses import dataclass
from typing import Any

from mojiokoshi_relay.service import wire
from mojiokoshi_relay.service.parsing import Report, ShapeError, at_most_a_few, decode, read, word
from mojiokoshi_relay.source.roster import Named, Roster, remember
from mojiokoshi_relay.source.speech import Speech

MOST_PARTIALS = 128

_UNUSED_TYPES = ("pong", "speech_started", "speech_ended", "speaker_removed", "track_closed")
_SNAPSHOT_FIELDS = {"speakers", "tracks", "recent"}


@dataclass(frozen=True, slots=True)
class Welcomed:
    session_id: str | None
    recent: list[Speech]


@dataclass(frozen=True, slots=True)
class Ended:
    pass


Event = Speech | Welcomed | Ended | wire.SocketError


class Reader:
    """One for a session, across its reconnects."""

    def __init__(self, report: Report, named: Named | None = None) -> None:
        self._report = report
        self._roster = Roster(named)
        self._first_seen: dict[str, float] = {}

    def read(self, frame: bytes | str, now: float) -> Event | None:
        """Never raises: what cannot be read is reported."""
        try:
            return self._event(decode(frame, "message", self._report), now)
        except ShapeError as error:
            self._report(str(error))
            return None

    def _event(self, message: Any, now: float) -> Event | None:
        report = self._report
        if not isinstance(message, dict):
            raise ShapeError.of("message", "not an object", message)
        match kind := message.get("type"):
            case "utterance":
                if not self._noted_partial(message.get("utterance"), now):
                    utterance = read(wire.UtteranceMessage, message, kind, report).utterance
                    return self._speech(utterance, message, kind, report)
            case _ if kind in _UNUSED_TYPES:
                pass
            case "speaker_upserted":
                self._roster.add_speaker(read(wire.SpeakerUpserted, message, kind, report).speaker)
            case "track_opened":
                self._roster.add_track(read(wire.TrackOpened, message, kind, report).track)
            case "welcome":
                return self._welcomed(message, now)
            case "session_ended":
                return Ended()
            case "error":
                return read(wire.SocketError, message, kind, report)
            case None:
                raise ShapeError.of("message", "missing type", message)
            case _:
                raise ShapeError.of(word(kind), "unknown message type", message)
        return None

    def _noted_partial(self, utterance: Any, now: float) -> bool:
        """Most frames are partials and none is relayed, so they bypass the models."""
        if not isinstance(utterance, dict) or utterance.get("stage") != "partial":
            return False
        given = utterance.get("utteranceId")
        if not isinstance(given, str | int) or len(key := str(given)) > wire.MOST_ID_CHARACTERS:
            return False
        if key not in self._first_seen:
            remember(self._first_seen, key, now, MOST_PARTIALS)
        return True

    def _speech(
        self, utterance: wire.Utterance, arrived: object, what: str, report: Report
    ) -> Speech | None:
        if utterance.stage == "partial":
            return None
        speech = self._roster.speech(utterance, self._first_seen.get(utterance.utterance_id))
        if not (speech.speaker_id or speech.speaker):
            report(str(ShapeError.of(what, "missing speakerId or a known trackId", arrived)))
        return speech

    def _welcomed(self, message: dict[str, Any], now: float) -> Welcomed:
        report = at_most_a_few(self._report)
        welcome = read(wire.Welcome, message, "welcome", report)
        if not _SNAPSHOT_FIELDS & (welcome.model_fields_set | message.keys()):
            report(str(ShapeError.of("welcome", "missing speakers, tracks, recent", message)))
        self._roster.add_all(welcome.speakers, welcome.tracks, "welcome", report)
        recent = []
        for entry in welcome.recent or ():
            if self._noted_partial(entry, now):
                continue
            try:
                utterance = read(wire.Utterance, entry, "welcome.recent", report)
            except ShapeError as error:
                report(str(error))
                continue
            if speech := self._speech(utterance, entry, "welcome.recent", report):
                recent.append(speech)
        return Welcomed(welcome.session_id, recent)
