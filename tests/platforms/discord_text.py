"""How the fake Discord reads `content`: what shows, what is a link and who is pinged.

Where Discord's documentation is silent, the worse reading is taken.
"""

import re

SUPPRESS_EMBEDS = 1 << 2
SUPPRESS_NOTIFICATIONS = 1 << 12

_INNER = r"(?:\\.|[^\\])+?"
# The first rule that matches at the earliest place wins, as in Discord's apps.
_INLINE = re.compile(
    "|".join(
        [
            r"\\(?P<escaped>[^0-9A-Za-z\s])",
            r"<(?P<quiet_link>[^:\s<>]+:/[^\s>]+)>",
            r"(?P<link>https?://[^\s<]+[^<.,:;\"')\]\s])",
            r"\[(?P<label>[^\]]+)\]\([^)]+\)",
            r"(?P<token><(?:[@#/]|a?:|t:|id:)[^<>]+>|@everyone|@here)",
            r"(?P<emoji>:(?!\d\d:)[A-Za-z0-9_+-]+:)",
            r"(?P<ticks>`+)(?P<code>.+?)(?P=ticks)",
            rf"\*\*(?P<bold>{_INNER})\*\*(?!\*)",
            rf"(?P<mark>__|~~|\|\||\*|_)(?P<styled>{_INNER})(?P=mark)",
        ]
    ),
    re.DOTALL,
)
_SUBTEXT = re.compile(r"^-# ", re.MULTILINE)
_BLOCK = re.compile(r"^ *(#{1,3}|>|>>>|[-*]|\d+\.) ", re.MULTILINE)
# A backslash changes how a mention looks, but is reported not to stop its ping.
_MENTIONS = {
    "everyone": re.compile(r"@everyone|@here"),
    "users": re.compile(r"<@!?(\d+)>"),
    "roles": re.compile(r"<@&(\d+)>"),
}


def as_read(content):
    """Markup that took effect is gone, and a mention, an emoji or the like reads "□"."""
    return _INLINE.sub(_visible, _BLOCK.sub("", _SUBTEXT.sub("", content)))


def links(content):
    """Where a reader's clicks would lead."""
    found = []
    for match in _INLINE.finditer(content):
        if link := match["link"] or match["quiet_link"]:
            found.append(link)
        found += links(match["bold"] or match["styled"] or "")
    return found


def pings(content, allowed, flags, *, edit):
    """`allowed` is this request's `allowed_mentions`; `flags` are the message's, after it."""
    if allowed is None:
        allowed = {"parse": list(_MENTIONS) if edit else ["users"]}
    found = [
        match[0]
        for kind, pattern in _MENTIONS.items()
        for match in pattern.finditer(content)
        if kind in (allowed.get("parse") or [])
        or (pattern.groups and match[1] in (allowed.get(kind) or []))
    ]
    if not flags & SUPPRESS_EMBEDS:
        found += [f"preview of {link}" for link in links(content) if f"<{link}>" not in content]
    if not edit and not flags & SUPPRESS_NOTIFICATIONS:
        found.append("push notification")
    return found


def _visible(match):
    if match["token"] or match["emoji"]:
        return "□"
    if inner := match["bold"] or match["styled"] or match["label"]:
        return _INLINE.sub(_visible, inner)
    return match["escaped"] or match["quiet_link"] or match["link"] or match["code"]
