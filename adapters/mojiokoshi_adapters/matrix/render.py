"""Content as Matrix events. The same input always gives the same event, so it can be replayed."""

import json
import re
from html import escape
from typing import Any

from mojiokoshi_relay.adapter import Content, Post

Event = dict[str, Any]

KEY_FIELD = "mojiokoshi_relay.key"

# An edit holds the text four times, so this is half of an event's 65,536 bytes, or two
# thirds once encrypted.
_MESSAGE_BYTES = 8000
# Synapse answers 500 to a lone surrogate, which would look like an outage for ever.
_SURROGATE = re.compile("[\ud800-\udfff]")


def fullness(content: Content) -> float:
    return len(json.dumps(_html(content), ensure_ascii=False).encode()) / _MESSAGE_BYTES


def message(post: Post) -> Event:
    return _notice(post.content) | _placement(post)


def edit(key: str, original: str, content: Content) -> Event:
    new = _notice(content)
    return new | {
        "body": f"* {new['body']}",
        "formatted_body": f"* {new['formatted_body']}",
        "m.new_content": new,
        "m.relates_to": {"rel_type": "m.replace", "event_id": original},
        KEY_FIELD: key,
    }


def file(post: Post, uploaded: Event, size: int) -> Event:
    # No title in the body: a file is no notice, so a reader's keyword there would highlight them.
    return {
        "msgtype": "m.file",
        "body": post.filename,
        "filename": post.titled_filename,
        **uploaded,
        "info": {"mimetype": "text/plain", "size": size},
        "m.mentions": {},
    } | _placement(post)


def _notice(content: Content) -> Event:
    return {
        "msgtype": "m.notice",
        "body": _plain(content),
        "format": "org.matrix.custom.html",
        "formatted_body": _html(content),
        # Its presence turns off the push rules that look for names and @room in the body.
        "m.mentions": {},
        # Readers' apps make link previews. This asks for none, by both names of MSC4095.
        "m.url_previews": [],
        "com.beeper.linkpreviews": [],
    }


def _placement(post: Post) -> Event:
    fields: Event = {KEY_FIELD: post.key}
    if post.thread:
        fields["m.relates_to"] = {
            "rel_type": "m.thread",
            "event_id": post.thread,
            # For apps without threads. The root, not the latest reply: that differs in a replay.
            "is_falling_back": True,
            "m.in_reply_to": {"event_id": post.thread},
        }
    return fields


def _plain(content: Content) -> str:
    rows = [row for row in (content.title, content.note) if row]
    rows += [f"{line.time} {line.speaker}: {line.text}" for line in content.lines]
    return _SURROGATE.sub("\ufffd", "\n".join(rows))


def _html(content: Content) -> str:
    rows = [_tag(tag, text) for tag, text in (("b", content.title), ("i", content.note)) if text]
    rows += [
        f"{_text(line.time)} {_tag('b', line.speaker)}: {_text(line.text)}"
        for line in content.lines
    ]
    return _SURROGATE.sub("\ufffd", "<br>".join(rows))


def _tag(name: str, text: str) -> str:
    return f"<{name}>{_text(text)}</{name}>"


def _text(text: str) -> str:
    return escape(text, quote=False)
