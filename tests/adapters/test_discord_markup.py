"""Whatever is said reads as typed in Discord's markdown."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mojiokoshi_adapters.discord.markup import render
from mojiokoshi_relay.adapter import Content, Line
from tests.platforms.discord_text import as_read, links

PIECES = [
    *"\\*_~|`[]()<>@#:-./ a1あ",
    *["**", "||", "-# ", "1. ", "@everyone", "<@1>", "<t:1>", ":cat:", "10:30:00"],
    *["https://", "https://example.com/", "steam://a"],
]
typed = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).map(str.strip)


@settings(max_examples=500)
@given(*[typed.filter(bool)] * 4)
@example("a", "a", "https://a_", "https://example.com/*a*")
def test_any_content_reads_as_typed(title, note, speaker, text):
    content = Content(title, note, (Line("10:00:00", speaker, text),) * 2)
    line = f"10:00:00 {speaker}: {text}"
    assert as_read(render(content)) == f"{title}\n{note}\n{line}\n{line}"


@pytest.mark.parametrize("form", ["{}", "2*3 {} _a_", "||{}||", "<{}>", "見て{} を"])
@pytest.mark.parametrize("link", ["https://example.com/a_b_c", "https://example.com/~a?b=*c*&d"])
def test_a_link_stays_whole(form, link):
    assert links(render(Content(lines=(Line("10:00:00", "佐藤", form.format(link)),)))) == [link]


def test_ordinary_speech_is_left_alone():
    text = "10:30:00 に A&B (仮) - #3 は 1.5 倍です。"
    content = Content("定例", "10:00 から", (Line("10:00:00", "佐藤", text),))
    assert render(content) == f"**定例**\n-# 10:00 から\n10:00:00 **佐藤**: {text}"
