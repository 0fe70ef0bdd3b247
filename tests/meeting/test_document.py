"""Minutes as Markdown and for Word, read back by other parsers."""

import io
from datetime import UTC

import docx
import pytest
from markdown_it import MarkdownIt

from mojiokoshi_relay.meeting.export import written
from mojiokoshi_relay.model.transcript import Gap, Line, Session
from mojiokoshi_relay.util.wording import JAPANESE, Style

HOSTILE = [
    "<script>x</script> <b>y</b> &amp; &#64;",
    "**a** _b_ `c` ~~d~~ ![e](http://x.example) [f](g) <http://x.example> www.x.example \\*",
    "# a #",
    "- a",
    "1. a",
    "> a | b",
    "a\n---\n    b",
]


def spoken(*rows):
    return [
        Line(n, n, f"u{n}", 1, True, who, who, who, text, n, n, n, n, n, False)._replace(**more)
        for n, (who, text, more) in enumerate(rows, 1)
    ]


def paragraphs(form, lines, title="定例", gaps=()):
    session = Session("team", "s1", title, 0, 0, ended_at=3600, gaps=list(gaps))
    data = written(form, session, lines, {}, Style(JAPANESE, UTC))
    if form == "docx":
        return [each.text for each in docx.Document(io.BytesIO(data)).paragraphs if each.text]
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(data.decode())
    inlines = [token.children for token in tokens if token.type == "inline"]
    kinds = {child.type for children in inlines for child in children}
    assert kinds <= {"text", "strong_open", "strong_close"}
    assert not {token.type for token in tokens} & {"html_block", "code_block", "ordered_list_open"}
    return ["".join(child.content for child in children) for children in inlines]


@pytest.mark.parametrize("form", ["markdown", "docx"])
def test_minutes_come_first_and_a_speakers_lines_are_joined(form):
    lines = spoken(
        ("佐藤", "公開日", {"mark": "agenda"}),
        ("佐藤", "いつにしますか。", {}),
        ("佐藤", "金曜は", {}),
        ("鈴木", "告知を書く", {"mark": "action"}),
        ("佐藤", "金曜に公開", {"mark": "decision", "corrected": True}),
    )
    assert paragraphs(form, lines, gaps=[Gap(60, 120, missing=True)]) == [
        "議事録: 定例",
        "開始: 1970-01-01 00:00",
        "終了: 1970-01-01 01:00",
        "発言者: 佐藤、鈴木",
        "議題・決定・要対応",
        "【議題】公開日",
        "【決定】金曜に公開 ✎ (佐藤, 00:00:05)",
        "【要対応】告知を書く (鈴木, 00:00:04)",
        "発言の記録",
        "00:01:00 から 00:02:00 までの発言は取得できず、抜けている可能性があります。",
        "佐藤 (00:00:01): 【議題】公開日 いつにしますか。金曜は",
        "鈴木 (00:00:04): 【要対応】告知を書く",
        "佐藤 (00:00:05): 【決定】金曜に公開 ✎",
        "✎ は人が訂正した発言です。",
    ]


@pytest.mark.parametrize("form", ["markdown", "docx"])
@pytest.mark.parametrize("text", HOSTILE)
def test_speech_names_and_titles_stay_text(form, text):
    flat = text.replace("\n    ", " ").replace("\n", " ")
    found = paragraphs(form, spoken((flat, text, {"mark": "agenda"})), title=flat)
    assert found[0] == f"議事録: {flat}" and found[3] == f"発言者: {flat}"
    assert found[5] == f"【議題】{flat}" and found[7] == f"{flat} (00:00:01): 【議題】{flat}"


def test_word_takes_what_xml_cannot_hold():
    assert paragraphs("docx", spoken(("佐藤", "あ\uffffい", {})))[-1].endswith("あい")
