"""Minutes that can be sent round as they are: one outline, as plain text, Markdown or Word."""

import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from mojiokoshi_relay.meeting import minutes
from mojiokoshi_relay.meeting.excerpt import Excerpt
from mojiokoshi_relay.model.transcript import Line
from mojiokoshi_relay.util.wording import JAPANESE, Style

# What begins markup anywhere, an address that would become a link, and the start of a list.
_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&$@{}]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= |$)", re.I)
_NOT_XML = re.compile("[\ufffe\uffff]")
_JAPANESE_FONT = "Yu Gothic"
# Every Word since 2013 has this mode, and opens a lower one in Compatibility Mode.
_CURRENT_MODE = "15"


class Block(NamedTuple):
    kind: Literal["title", "heading", "agenda", "item", "paragraph"]
    text: str
    label: str = ""
    """A label that is shown in bold before the text."""


def outline(excerpt: Excerpt, style: Style) -> Iterator[Block]:
    session, lines, words = excerpt.session, excerpt.lines, style.words

    def worded(line: Line) -> str:
        return words.withheld * (line.number in excerpt.withheld) + minutes.in_one_line(line, words)

    yield Block("title", f"{words.minutes_title}: {session.title or words.untitled}")
    yield Block("item", style.date(session.started_at), words.start)
    yield Block(
        "item", style.date(session.ended_at) if session.ended_at else words.not_ended, words.end
    )
    yield Block("item", words.comma.join(minutes.speakers(lines, words)) or "—", words.speakers)
    if marked := minutes.marked(lines):
        yield Block("heading", words.marked)
    for line in marked:
        text, who = worded(line), line.speaker or words.unnamed
        if line.mark == "agenda":
            yield Block("agenda", text)
        else:
            yield Block("item", f"{text} ({who}, {style.time(line.started_at)})")
    yield Block("heading", words.transcript)
    for turn in _turns(excerpt, style):
        if isinstance(turn, str):
            yield Block("paragraph", turn)
            continue
        first, *rest = turn
        text = worded(first)
        for line in rest:
            text += " " * (text[-1] not in "。、！？") + worded(line)
        label = f"{first.speaker or words.unnamed} ({style.time(first.started_at)})"
        yield Block("paragraph", text, label)
    if any(line.corrected for line in lines):
        yield Block("paragraph", words.corrected_means)


def _turns(excerpt: Excerpt, style: Style) -> list[list[Line] | str]:
    """Joins a speaker's consecutive lines, unless a notice stands between them."""

    def joins(earlier: Line, later: Line) -> bool:
        # A line with a mark of any kind stands alone, or the mark would seem to cover the others.
        pair = earlier, later
        is_marked = any(x.mark or x.corrected or x.number in excerpt.withheld for x in pair)
        return not is_marked and len({x.speaker_id or x.speaker for x in pair}) == 1

    turns: list[list[Line] | str] = []
    for entry in excerpt.with_notices(style.words):
        if isinstance(entry, str):
            turns.append(entry)
        elif turns and isinstance(last := turns[-1], list) and joins(last[-1], entry):
            last.append(entry)
        else:
            turns.append([entry])
    return turns


def as_markdown(excerpt: Excerpt, style: Style) -> bytes:
    starts = {"title": "# ", "heading": "## ", "agenda": "### ", "item": "- ", "paragraph": ""}
    return _spaced(
        (kind, starts[kind] + (label and f"**{_escaped(label)}**: ") + _escaped(text))
        for kind, text, label in outline(excerpt, style)
    )


def as_plain(excerpt: Excerpt, style: Style) -> bytes:
    """Gives the minutes as plain text for a mail, where Markdown's backslashes would show."""
    starts = {"heading": "■ ", "item": "・" if style.words is JAPANESE else "• "}
    return _spaced(
        (kind, starts.get(kind, "") + (label and f"{label}: ") + text)
        for kind, text, label in outline(excerpt, style)
    )


def as_docx(excerpt: Excerpt, style: Style) -> bytes:
    # python-docx is slow to import, and few commands need it.
    import docx
    from docx.oxml.ns import qn
    from docx.shared import Mm

    document, file = docx.Document(), io.BytesIO()
    styles = {
        "title": "Title",
        "heading": "Heading 1",
        "agenda": "Heading 2",
        "item": "List Bullet",
        "paragraph": "Normal",
    }
    page, about = document.sections[0], document.core_properties
    page.page_width, page.page_height = Mm(210), Mm(297)
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    about.language = "ja-JP" if style.words is JAPANESE else "en-US"
    # Word breaks and checks kana and kanji by `eastAsia`, and speech has them in either language.
    (language,) = document.styles.element.xpath("w:docDefaults//w:lang")
    language.attrib.update({qn("w:val"): about.language, qn("w:eastAsia"): "ja-JP"})
    (mode,) = document.settings.element.xpath(".//w:compatSetting[@w:name='compatibilityMode']")
    mode.set(qn("w:val"), _CURRENT_MODE)
    found = {kind: document.styles[name] for kind, name in styles.items()}
    for each in found.values():
        # The template's theme names no Japanese font, and Word may then draw kanji as Chinese.
        fonts = each.element.get_or_add_rPr().get_or_add_rFonts()
        fonts.attrib.pop(qn("w:eastAsiaTheme"), None)
        fonts.set(qn("w:eastAsia"), _JAPANESE_FONT)
    # Adding at the end would search the whole document each time.
    last = document.add_paragraph()
    for kind, text, label in outline(excerpt, style):
        paragraph = last.insert_paragraph_before(
            style=None if kind == "paragraph" else styles[kind]
        )
        if label:
            paragraph.add_run(_NOT_XML.sub("", f"{label}: ")).bold = True
        paragraph.add_run(_NOT_XML.sub("", text))
    document.save(file)
    return file.getvalue()


def _spaced(blocks: Iterable[tuple[str, str]]) -> bytes:
    rows: list[str] = []
    before = "title"
    for kind, text in blocks:
        rows += [""] * bool(rows and not kind == before == "item")
        rows.append(text)
        before = kind
    return "\n".join([*rows, ""]).encode()


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
