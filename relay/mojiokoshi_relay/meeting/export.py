"""A whole transcript as a file."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from datetime import datetime

from mojiokoshi_relay.model.transcript import Line, Session
from mojiokoshi_relay.util.text import normalised, one_line
from mojiokoshi_relay.util.wording import Style

Withheld = Mapping[int, Sequence[str]]
"""By line number, the destinations that withheld it."""


def written(
    form: str, session: Session, lines: Sequence[Line], withheld: Withheld, style: Style
) -> bytes:
    if form == "json":
        return as_json(session, lines, withheld, style)
    # In the text itself, which keeps the columns and survives being copied elsewhere.
    marked = [
        line._replace(text=style.words.withheld + line.text) if line.number in withheld else line
        for line in lines
    ]
    return (as_csv if form == "csv" else as_text)(session, marked, style)


def as_text(
    session: Session, lines: Sequence[Line], style: Style, notes: Sequence[str] = ()
) -> bytes:
    head = [session.title or style.words.untitled, style.date(session.started_at), *notes, ""]
    unnamed = style.words.unnamed
    body = [
        f"{style.time(line.started_at)} {line.speaker or unnamed}: {one_line(line.text)}"
        for line in lines
    ]
    return "\n".join([*head, *body, ""]).encode()


def as_csv(session: Session, lines: Sequence[Line], style: Style) -> bytes:
    """The service's own form, which Excel opens: this header, a BOM and CRLF."""
    file = io.StringIO()
    table = csv.writer(file)
    table.writerow(["日時", "話者", "発言"])
    for line in lines:
        spoken = style.date(line.started_at, "%Y-%m-%d %H:%M:%S")
        table.writerow([spoken, _inert(line.speaker or style.words.unnamed), _inert(line.text)])
    return file.getvalue().encode("utf-8-sig")


def as_json(session: Session, lines: Sequence[Line], withheld: Withheld, style: Style) -> bytes:
    def moment(at: float | None) -> str | None:
        if at is None:
            return None
        return datetime.fromtimestamp(at, style.zone).isoformat(timespec="milliseconds")

    document = {
        "sessionId": session.session_id,
        "title": session.title,
        "startedAt": moment(session.started_at),
        "endedAt": moment(session.ended_at),
        "missing": [
            {"from": moment(gap.start), "to": moment(gap.end)}
            for gap in session.gaps
            if gap.missing
        ],
        "utterances": [
            {
                "utteranceId": line.utterance_id,
                "revision": line.revision,
                "stage": "refined" if line.refined else "final",
                "startedAt": moment(line.started_at),
                "speakerId": line.speaker_id,
                "speaker": line.speaker,
                "text": line.text,
                "withheldFrom": list(withheld.get(line.number, ())),
            }
            for line in lines
        ],
    }
    return (json.dumps(document, ensure_ascii=False, indent=2) + "\n").encode()


def _inert(cell: str) -> str:
    # Japanese Excel takes the full-width signs as the start of a formula too.
    return f"'{cell}" if normalised(cell).startswith(("=", "+", "-", "@")) else cell
