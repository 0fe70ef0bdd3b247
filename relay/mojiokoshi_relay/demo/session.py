"""One meeting inside the stand-in service."""

import asyncio
import hashlib
import json
import time
from datetime import UTC, datetime
from itertools import islice

from mojiokoshi_relay.model import Json

Outbox = asyncio.Queue[str | bytes | None]
"""The frames on their way to one socket. None closes it."""


def rfc3339(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def encode(message: Json) -> str:
    return json.dumps(message, ensure_ascii=False, separators=(",", ":"))


class StandInSession:
    """One session's speakers, utterances and sockets. Times are given in Unix seconds."""

    def __init__(self, session_id: str, started_at: float, fields: Json) -> None:
        self.id, self.started_at, self.fields = session_id, started_at, fields
        self.active = True
        self.outboxes: set[Outbox] = set()
        self._has_subscriber = asyncio.Event()
        self._speakers: dict[str, Json] = {}
        self._present: dict[str, Json] = {}
        self._utterances: dict[str, Json] = {}

    def speaker_id(self, name: str) -> str:
        return "spk_" + hashlib.sha256(name.encode()).hexdigest()[:12]

    async def subscribed(self) -> None:
        """Returns once a socket is listening, so that whatever is said next reaches it."""
        await self._has_subscriber.wait()

    def say(
        self,
        speaker: str,
        text: str,
        stage: str = "final",
        utterance_id: str | None = None,
        started_at: float | None = None,
        revision: int | None = None,
    ) -> str:
        """Sends an utterance, or a revision of an earlier `utterance_id`, and gives its id.

        After the session's end, only the export changes.
        """
        track = self._present.get(speaker) or self._join(speaker)
        utterance_id = utterance_id or f"utt_{len(self._utterances) + 1:06}"
        known = self._utterances.get(utterance_id)
        if revision is None:
            revision = known["revision"] + 1 if known else 1
        if started_at is not None:
            start = rfc3339(started_at)
        else:
            start = known["startedAt"] if known else rfc3339(time.time())
        utterance = {
            "utteranceId": utterance_id,
            "revision": revision,
            "stage": stage,
            "text": text,
            "startedAt": start,
            **track,
        }
        if not known or revision > known["revision"]:
            self._utterances[utterance_id] = utterance
        self.send({"type": "utterance", "utterance": utterance})
        return utterance_id

    def end(self) -> None:
        self.active = False
        self.send({"type": "session_ended"})
        self.close_sockets()

    def send(self, message: Json) -> None:
        if self.outboxes:
            frame = encode(message)
            for outbox in self.outboxes:
                outbox.put_nowait(frame)

    def attach(self, outbox: Outbox, recent_size: int) -> None:
        recent = list(islice(reversed(self._utterances.values()), recent_size))
        welcome = {
            "type": "welcome",
            "sessionId": self.id,
            "speakers": [self._speakers[name] for name in self._present],
            "tracks": list(self._present.values()),
            "speakingTrackIds": [],
            "recent": recent[::-1],
        }
        outbox.put_nowait(encode(welcome))
        self.outboxes.add(outbox)
        self._has_subscriber.set()

    def detach(self, outbox: Outbox) -> None:
        self.outboxes.discard(outbox)
        if not self.outboxes:
            self._has_subscriber.clear()

    def close_sockets(self) -> None:
        """Closes every socket. Each gets what was sent before this call, and nothing after."""
        for outbox in list(self.outboxes):
            outbox.put_nowait(None)
            self.detach(outbox)

    def entry(self) -> Json:
        return {
            "sessionId": self.id,
            "status": "active" if self.active else "ended",
            "startedAt": rfc3339(self.started_at),
            **self.fields,
        }

    def transcript(self) -> Json:
        finished = [said for said in self._utterances.values() if said["stage"] != "partial"]
        finished.sort(key=lambda said: (said["startedAt"], said["utteranceId"]))
        return {"speakers": list(self._speakers.values()), "utterances": finished}

    def _join(self, name: str) -> Json:
        speaker_id = self.speaker_id(name)
        self._speakers[name] = speaker = {"speakerId": speaker_id, "displayName": name}
        self._present[name] = track = {"trackId": f"trk_{speaker_id[4:]}", "speakerId": speaker_id}
        self.send({"type": "speaker_upserted", "speaker": speaker})
        self.send({"type": "track_opened", "track": track})
        return track
