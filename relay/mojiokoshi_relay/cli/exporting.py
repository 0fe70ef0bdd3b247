"""`export`: a stored transcript, or the service's download links."""

import asyncio
import sys
from contextlib import aclosing
from pathlib import Path

from mojiokoshi_relay import export as forms
from mojiokoshi_relay.cli.common import configured, note, service_api
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.connections import open_connections
from mojiokoshi_relay.problems import NeedsOperator, UsageError
from mojiokoshi_relay.source.api import LINK_SECONDS
from mojiokoshi_relay.source.refusal import ServiceError
from mojiokoshi_relay.speakers import Speakers
from mojiokoshi_relay.store import said
from mojiokoshi_relay.store.keeper import visit
from mojiokoshi_relay.text import label
from mojiokoshi_relay.transcript import Line, Session

_WARNING = (
    f"warning: for {LINK_SECONDS // 60} minutes anyone who has these links can read everything "
    "that was said, in pauses and by excluded speakers too. They cannot be revoked. / "
    "このリンクは取り消せません。一時停止中や除外した話者の発言も含め、すべて読めます。"
)


def export(
    file: Path, session_id: str | None, form: str | None, output: Path | None, links: bool
) -> None:
    config, session_id = configured(file), session_id and session_id.strip()
    store = config.store_location()
    if output and output.resolve() in (file.resolve(), Path(store).resolve()):
        raise UsageError(f"{output} is the relay's own file; name another with --output")
    with visit(store, create=False) as db:
        session = said.latest_session(db, session_id)
        lines = said.all_lines(db, session.key) if session and not links else []
    if links:
        found = asyncio.run(_links(config, session, session_id))
        note(_WARNING)
        data = "".join(f"{name}: {label(url, 10_000)}\n" for name, url in found.items()).encode()
    elif session is None or session.erased:
        raise NeedsOperator(
            _absence(session, session_id), "`--links` asks the service for its copy"
        )
    else:
        form = form or (output.suffix.lower().removeprefix(".") if output else "")
        write = {"csv": forms.as_csv, "json": forms.as_json}.get(form, forms.as_text)
        data = write(session, _spoken(config, session, lines), config.style)
    if output is None:
        sys.stdout.buffer.write(data)
        return
    try:
        output.write_bytes(data)
    except OSError as error:
        fix = "name a file in a folder that exists, and close any program that has it open"
        raise NeedsOperator(f"cannot write {output} ({error.strerror})", fix) from None


def _absence(session: Session | None, session_id: str | None) -> str:
    if session:
        return "that session is past retention_days, and has been erased"
    return f"no session {label(session_id)} is stored" if session_id else "no session is stored"


def _spoken(config: Config, session: Session, lines: list[Line]) -> list[Line]:
    """A speaker may have been excluded since the meeting."""
    keys = config.sources.get(session.source)
    speakers = Speakers(keys.exclude_speakers, keys.speaker_names) if keys else Speakers()
    return [
        line
        for line in lines
        if line.text and not speakers.excludes(line.speaker_id, line.display_name)
    ]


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
