"""Who spoke: the speakers and tracks of one session, which turn an utterance into `Speech`."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from mojiokoshi_relay.service import wire
from mojiokoshi_relay.service.parsing import Report, read_each
from mojiokoshi_relay.source.speech import Speech

MOST_SPEAKERS = 1_000
MOST_TRACKS = 1_000

V = TypeVar("V")
Named = Callable[[str, str], None]
"""Takes a speaker's id and display name."""


def remember(known: dict[str, V], key: str, value: V, most: int) -> None:
    """Keeps the `most` keys that were remembered last."""
    known.pop(key, None)
    known[key] = value
    if len(known) > most:
        del known[next(iter(known))]


class Roster:
    """Leaving forgets nothing, since a line can be finished or refined after its speaker left."""

    def __init__(self, named: Named | None = None) -> None:
        self._named = named
        self._names: dict[str, str] = {}
        self._owners: dict[str, str] = {}

    def add_speaker(self, speaker: wire.Speaker) -> None:
        # A space keeps a blank name apart from an unknown one, which could be an excluded name.
        remember(self._names, speaker.speaker_id, speaker.display_name or " ", MOST_SPEAKERS)
        if self._named:
            self._named(speaker.speaker_id, self._names[speaker.speaker_id])

    def add_track(self, track: wire.Track) -> None:
        remember(self._owners, track.track_id, track.speaker_id or "", MOST_TRACKS)

    def add_all(
        self,
        speakers: Iterable[object] | None,
        tracks: Iterable[object] | None,
        what: str,
        report: Report,
    ) -> None:
        for speaker in read_each(wire.Speaker, speakers, f"{what}.speakers", report):
            self.add_speaker(speaker)
        for track in read_each(wire.Track, tracks, f"{what}.tracks", report):
            self.add_track(track)

    def speech(self, spoken: wire.Spoken, first_seen_at: float | None = None) -> Speech:
        speaker_id = spoken.speaker_id or _recall(self._owners, spoken.track_id)
        start, end = spoken.started_at, spoken.ended_at
        return Speech(
            utterance_id=spoken.utterance_id,
            revision=spoken.revision,
            refined=spoken.stage == "refined",
            speaker_id=speaker_id,
            speaker=_recall(self._names, speaker_id) or spoken.display_name or "",
            text=spoken.text,
            started_at=start.seconds,
            ended_at=end.seconds if end and end.relative == start.relative else None,
            relative=start.relative,
            first_seen_at=first_seen_at,
        )


def _recall(known: dict[str, str], key: str | None) -> str:
    """Use counts as remembering, so whoever keeps speaking is never forgotten."""
    if key is None or key not in known:
        return ""
    known[key] = known.pop(key)
    return known[key]
