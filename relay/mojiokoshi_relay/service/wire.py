"""Every form in which we accept the service's messages.

The service's documentation states only a part of them, and we assume the rest. Each model says
which part. Of several aliases the first is the form we expect. Nothing is required that the relay
does not use.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, AliasChoices, AliasPath, Field, PlainValidator

from mojiokoshi_relay.service.parsing import Dispensable, Model

PROTOCOL_VERSION = 1

MOST_FRAME_BYTES = 16 * 2**20
MOST_REPLY_BYTES = 64 * 2**20
MOST_TEXT_CHARACTERS = 100_000
MOST_ID_CHARACTERS = 256
MOST_NAME_CHARACTERS = 1_000

# As a date this is in 1973, and as a duration three years, so the two cannot be confused.
_FIRST_EPOCH_SECONDS = 1e8
# The year 3000, soon after which Windows cannot convert a time.
_LAST_EPOCH_SECONDS = 32_503_680_000


class Moment(NamedTuple):
    seconds: float
    relative: bool
    """True if `seconds` counts from the session's start, not from 1970."""


def _moment(given: object) -> Moment:
    """Reads a time. We assume RFC 3339, epoch milliseconds, or milliseconds into the session."""
    if isinstance(given, str):
        parsed = datetime.fromisoformat(given.upper())
        if parsed.tzinfo and _FIRST_EPOCH_SECONDS <= parsed.timestamp() < _LAST_EPOCH_SECONDS:
            return Moment(parsed.timestamp(), relative=False)
    elif (
        isinstance(given, int | float)
        and not isinstance(given, bool)
        and -_FIRST_EPOCH_SECONDS * 1000 < given < _LAST_EPOCH_SECONDS * 1000
    ):
        return Moment(given / 1000, relative=given / 1000 < _FIRST_EPOCH_SECONDS)
    raise ValueError("not a time")


def _date(given: object) -> float:
    moment = _moment(given)
    if moment.relative:
        raise ValueError("not a date")
    return moment.seconds


def _any_of(*names: str) -> Any:
    paths = (AliasPath(*name.split(".")) for name in names)
    return Field(validation_alias=AliasChoices(*paths))


# Control characters are refused: ids go into logs, and PostgreSQL refuses NUL.
Id = Annotated[str, Field(max_length=MOST_ID_CHARACTERS, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")]
Name = Annotated[str, AfterValidator(lambda name: name[:MOST_NAME_CHARACTERS])]
Time = Annotated[Moment, PlainValidator(_moment)]
Date = Annotated[float, PlainValidator(_date)]
Revision = Annotated[int, Field(ge=0, le=2**53)]
Stage = Literal["partial", "final", "refined"]
Entries = Annotated[list[Any] | None, Dispensable]
"""A list whose entries are read one by one, so that a bad entry loses no other."""


class Speaker(Model):
    """A speaker. `displayName` is stated, and the rest is assumed."""

    speaker_id: Annotated[Id, _any_of("speakerId", "id")]
    display_name: Name


class Track(Model):
    """An audio track and its speaker. The form is assumed."""

    track_id: Annotated[Id, _any_of("trackId", "id")]
    speaker_id: Id | None = None


class ExportedUtterance(Model):
    """An entry of the JSON export, assumed to be an utterance or as little as a text and a time."""

    utterance_id: Id | None = None
    revision: Revision | None = None
    stage: Stage | None = None
    text: Annotated[str, Field(max_length=MOST_TEXT_CHARACTERS)]
    started_at: Time
    ended_at: Annotated[Time | None, Dispensable] = None
    speaker_id: Id | None = None
    track_id: Id | None = None
    display_name: Annotated[Name | None, _any_of("displayName", "speakerName")] = None


class Utterance(ExportedUtterance):
    """One revision of an utterance.

    These three fields, `text` and `startedAt` are stated. The speaker's fields and the form of
    times are assumed.
    """

    utterance_id: Id
    revision: Revision
    stage: Stage


class UtteranceMessage(Model):
    """The `utterance` message. Its form is stated."""

    utterance: Utterance


class SpeakerUpserted(Model):
    """The `speaker_upserted` message. Its form is assumed."""

    speaker: Speaker


class TrackOpened(Model):
    """The `track_opened` message. Its form is assumed."""

    track: Track


class Welcome(Model):
    """The `welcome` message.

    The snapshot's fields are stated. Their place and the session's id are assumed.
    """

    session_id: Annotated[
        Id | None, Dispensable, _any_of("sessionId", "session.sessionId", "session.id")
    ] = None
    speakers: Annotated[Entries, _any_of("speakers", "snapshot.speakers")] = None
    tracks: Annotated[Entries, _any_of("tracks", "snapshot.tracks")] = None
    recent: Annotated[Entries, _any_of("recent", "snapshot.recent")] = None


class SocketError(Model):
    """The `error` message. `code` and `fatal` are stated, and their place is assumed."""

    code: Annotated[str, _any_of("code", "error.code")]
    fatal: Annotated[bool | None, Dispensable, _any_of("fatal", "error.fatal")] = None


class SessionPage(Model):
    """A page of the session list. `nextCursor` is stated, and the list's name is assumed."""

    data: Annotated[list[Any], _any_of("data", "sessions", "items")]
    next_cursor: Annotated[str | None, Field(max_length=4096)] = None


class Session(Model):
    """An entry of the session list. Its form is assumed."""

    session_id: Annotated[Id, _any_of("sessionId", "id")]
    status: Annotated[Literal["active", "ended"] | None, Dispensable] = None
    started_at: Annotated[Date | None, Dispensable, _any_of("startedAt", "createdAt")] = None
    ended_at: Annotated[Date | None, Dispensable] = None
    title: Annotated[Name | None, Dispensable, _any_of("title", "name")] = None


class TokenReply(Model):
    """The reply to a request for a token. Its form is assumed."""

    token: Annotated[str, Field(min_length=1, repr=False)]


class Export(Model):
    """The JSON export. Its form is assumed, and a bare list stands for `utterances`."""

    speakers: Entries = None
    tracks: Entries = None
    utterances: list[Any]


class DownloadUrls(Model):
    """The address of each download. The form is stated."""

    csv: str
    json_: Annotated[str, _any_of("json")]
    text: str


class Downloads(Model):
    """The reply to a request for download links. Its form is stated."""

    urls: DownloadUrls
    chatgpt_url: str | None = None
