"""`export`: a stored transcript, or the service's download links."""

import asyncio
import errno
import sys
from contextlib import aclosing
from pathlib import Path

from mojiokoshi_relay.app.connections import open_connections
from mojiokoshi_relay.cli.common import configured, destination_named, note, service_api
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.meeting import export as forms
from mojiokoshi_relay.meeting.speakers import SpeakerRules, Speakers
from mojiokoshi_relay.model.transcript import Line, Session
from mojiokoshi_relay.service.api import LINK_SECONDS
from mojiokoshi_relay.service.errors import ServiceError
from mojiokoshi_relay.store import counts, transcripts
from mojiokoshi_relay.store.database import Transaction, transaction
from mojiokoshi_relay.util.errors import NeedsOperator, UsageError
from mojiokoshi_relay.util.text import short_name

_MOST_TITLES = 20
_WARNING = (
    f"warning: for {LINK_SECONDS // 60} minutes anyone who has these links can read everything "
    "that was said, in pauses and by excluded speakers too. They cannot be revoked. / "
    "このリンクは取り消せません。一時停止中や除外した話者の発言も含め、すべて読めます。"
)


def export(
    file: Path,
    session_id: str | None,
    form: str | None,
    output: Path | None,
    links: bool,
    shown_at: str | None,
) -> None:
    config, session_id = configured(file), session_id and session_id.strip()
    store = config.store_location()
    if output and output.resolve() in (file.resolve(), Path(store).resolve()):
        raise UsageError(f"{output} is the relay's own file; name another with --output")
    if links and shown_at is not None:
        raise UsageError("the service's links hold everything; use either --links or --as")
    destination = None if shown_at is None else destination_named(config, shown_at)
    extension = output.suffix.lower().removeprefix(".") if output else ""
    with transaction(store, create=False) as db:
        session = transcripts.latest_session(db, session_id)
        if not links:
            if session is None or session.erased:
                raise _absence(db, config, session, session_id)
            chosen = form or forms.FORMATS.get(extension, "text")
            data = _transcript(db, config, session, destination, chosen)
    if links:
        found = asyncio.run(_links(config, session, session_id))
        note(_WARNING)
        data = "".join(
            f"{name}: {short_name(url, 10_000)}\n" for name, url in found.items()
        ).encode()
    if output is None:
        sys.stdout.buffer.write(data)
        return
    try:
        output.write_bytes(data)
    except OSError as error:
        fix = "name a file in a folder that exists, and close any program that has it open"
        if error.errno in (errno.ENOSPC, errno.EFBIG):
            fix = "free some space on that disk, or name a file on another"
        raise NeedsOperator(f"cannot write {output} ({error.strerror})", fix) from None
    if extension and not links and forms.FORMATS.get(extension) != chosen:
        note(
            f"wrote {'plain text' if chosen == 'text' else chosen} to {output}, whatever its name "
            "says; the formats are text (.txt), csv and json"
        )


def _absence(
    db: Transaction, config: Config, session: Session | None, asked: str | None
) -> NeedsOperator:
    fix = "`--links` asks the service for its copy"
    if session:
        return NeedsOperator("that session is past retention_days, and has been erased", fix)
    if not asked:
        return NeedsOperator("no session is stored", fix)
    if titled := transcripts.sessions_titled(db, asked)[-_MOST_TITLES:]:
        listed = "".join(
            f"\n  {short_name(each.session_id, 300)}  "
            f"{config.style.date(each.started_at)}  {each.title}"
            for each in titled
        )
        return NeedsOperator(f"{short_name(asked)} is a title", f"give one of these ids:{listed}")
    return NeedsOperator(f"no session {short_name(asked)} is stored", f"check the id; {fix}")


def _transcript(
    db: Transaction, config: Config, session: Session, destination: Destination | None, form: str
) -> bytes:
    lines = _spoken(config, session, transcripts.all_lines(db, session.key))
    shows = counts.by_destination(db, session, lines)
    if destination:
        if destination.name not in shows:
            raise NeedsOperator(
                f"that meeting did not go to {destination.name}",
                f"name another meeting, or one of its destinations: {', '.join(shows)}",
            )
        lines = [line for line in lines if line.number in shows[destination.name].shown]
        return forms.written(form, session, lines, {}, destination.style)
    names = sorted(name for name, each in shows.items() if each.withheld)
    withheld: dict[int, list[str]] = {}
    for name in names:
        for number in shows[name].withheld:
            withheld.setdefault(number, []).append(name)
    if withheld:
        words = config.style.words
        mark = "withheldFrom" if form == "json" else words.withheld.strip()
        note(
            words.warn_withheld.format(
                count=len(withheld), destinations=", ".join(names), mark=mark, first=names[0]
            )
        )
    return forms.written(form, session, lines, withheld, config.style)


def _spoken(config: Config, session: Session, lines: list[Line]) -> list[Line]:
    """A speaker may have been excluded since the meeting, or given a name."""
    if keys := config.sources.get(session.source):
        rules = SpeakerRules(keys.exclude_speakers, keys.speaker_names)
        speakers = Speakers(rules, session.excluded_ids)
        for line in lines:
            speakers.note(line.speaker_id, line.display_name)
        lines = list(map(speakers.applied, lines))
    return [line for line in lines if line.text]


async def _links(config: Config, stored: Session | None, session_id: str | None) -> dict[str, str]:
    keyed = {name: keys for name, keys in config.sources.items() if keys.api_key}
    if not keyed:
        raise UsageError("--links needs a source with an api_key")
    if stored and stored.source in keyed:
        keyed, session_id = {stored.source: keyed[stored.source]}, stored.session_id
    elif session_id is None and len(keyed) > 1:
        raise UsageError("name a session; `moji-relay sessions` lists them")
    async with open_connections() as connections:
        for keys in keyed.values():
            api = service_api(connections, keys, note)
            if session_id is None:
                async with aclosing(api.sessions(active_only=False)) as listed:
                    if (latest := await anext(listed, None)) is None:
                        break
                session_id = latest.session_id
            try:
                return await api.download_links(session_id)
            except ServiceError as error:
                if error.status != 404:
                    raise
    raise NeedsOperator(
        "the service has no transcript of that session",
        "check the id with `moji-relay sessions`; a Discord server may also store none",
    )
