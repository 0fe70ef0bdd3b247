"""Content as Discord markdown. There is no plain-text mode, so speech is escaped."""

import re

import regex

from mojiokoshi_relay.adapter import Content

MESSAGE_CODE_POINTS = 2000
_THREAD_NAME_CODE_POINTS = 100

# A colon can open an :emoji: or a link to another app; the ones in 10:30:00 do neither.
_MARKUP = r"[\\*_~|`\[<]|@(?=everyone|here)|:(?=//|(?!\d\d:)[A-Za-z0-9_+-]+:)"
_IN_TEXT = re.compile(rf"(?P<link>https?://[^\W_][^\s<>`|\\]*)|{_MARKUP}")
# An asterisk would end the bold even from inside a link.
_IN_BOLD = re.compile(rf"(?P<link>https?://[^\W_][^\s<>`|\\*]*)|{_MARKUP}")
_BLOCK_START = re.compile(r"^(\d+(?=\. )|(?=[#>-]))")


def render(content: Content) -> str:
    rows = []
    if content.title:
        rows.append(_bold(content.title))
    if content.note:
        rows.append("-# " + _BLOCK_START.sub(r"\1\\", _escape(content.note)))
    # The time comes first, so speech is never where a heading, a quote or a list could start.
    rows += (f"{line.time} {_bold(line.speaker)}: {_escape(line.text)}" for line in content.lines)
    return "\n".join(rows)


def thread_name(content: Content) -> str:
    """Gives the name of a forum post, which Discord shows as plain text."""
    name = _one_line(content.title or content.note or "".join(x.time for x in content.lines[:1]))
    if len(name) <= _THREAD_NAME_CODE_POINTS:
        return name
    *whole, _maybe_cut = regex.findall(r"\X", name[:_THREAD_NAME_CODE_POINTS])
    return "".join(whole) + "…"


def _one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()


def _bold(text: str) -> str:
    return f"**{_escape(text, _IN_BOLD)}**"


def _escape(text: str, pattern: re.Pattern[str] = _IN_TEXT) -> str:
    return pattern.sub(_neutralise, _one_line(text))


def _neutralise(found: re.Match[str]) -> str:
    if not found["link"]:
        return "\\" + found[0]
    # A bare link runs to the next space and would swallow a backslash; <…> ends it unseen.
    follows = found.string[found.end() : found.end() + 1]
    return f"<{found[0]}>" if follows.strip() else found[0]
