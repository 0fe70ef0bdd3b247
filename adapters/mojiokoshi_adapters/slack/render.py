"""Content as Slack arguments in which nothing can be markup or a mention."""

from typing import Any

from mojiokoshi_relay.adapter import Content

# chat.update documents 4,000 characters, but was measured to count UTF-8 bytes.
_MAX_BYTES = 4000
# Blocks are refused near 13,200 characters. A line adds some 80 of JSON, and quotes count twice.
_MAX_LINES = 60

# These arguments are for new messages only: chat.update has none of them.
INERT = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}

_BOLD = {"bold": True}
_ITALIC = {"italic": True}


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def fullness(content: Content) -> float:
    size = len(_fallback(content).encode(errors="surrogatepass"))
    return max(size / _MAX_BYTES, len(content.lines) / _MAX_LINES)


def message(content: Content) -> dict[str, Any]:
    """Gives the arguments of a post or an edit. An edit without `blocks` or `parse` loses them."""
    return {"text": _fallback(content), "blocks": blocks(content), "parse": "none"}


def blocks(content: Content) -> list[dict[str, Any]]:
    """Gives rich text, whose `text` elements are literal. Markup has no escape for `*` or `_`."""
    elements: list[dict[str, Any]] = []
    for text, style in ((content.title, _BOLD), (content.note, _ITALIC)):
        if text:
            if elements:
                elements.append({"type": "text", "text": "\n"})
            elements.append({"type": "text", "text": text, "style": style})
    plain = "\n" if elements else ""
    for line in content.lines:
        elements.append({"type": "text", "text": f"{plain}{line.time} "})
        elements.append({"type": "text", "text": line.speaker, "style": _BOLD})
        plain = f": {line.text}\n"
    if content.lines:
        elements.append({"type": "text", "text": plain[:-1]})
    if not elements:
        return []
    section = {"type": "rich_text_section", "elements": elements}
    return [{"type": "rich_text", "elements": [section]}]


def _fallback(content: Content) -> str:
    """Gives the plain text that notifications and screen readers get."""
    rows = [text for text in (content.title, content.note) if text]
    rows += [f"{line.time} {line.speaker}: {line.text}" for line in content.lines]
    return escape("\n".join(rows))
