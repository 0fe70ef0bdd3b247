import pytest

from mojiokoshi_relay.util.text import clean, longest_start, short_name


@pytest.mark.parametrize(
    ("text", "most", "start"),
    [
        ("今日は晴れです。明日は 雨でしょう", 14, "今日は晴れです。"),
        ("one two three four", 15, "one two three "),
        ("あいう👨‍👩‍👧えお", 6, "あいう"),
        ("short", 5, "short"),
    ],
)
def test_a_cut_prefers_a_sentence_end_then_a_space_and_never_splits_a_grapheme(text, most, start):
    assert longest_start(text, lambda piece: len(piece) <= most) == start


@pytest.mark.parametrize(
    ("given", "kept"), [(" \u3000\u200b", ""), ("a\x1b[2J\u202eb", "a[2Jb"), ("a\r\nb", "a\nb")]
)
def test_controls_go_and_what_cannot_be_seen_is_blank(given, kept):
    assert clean(given) == kept


def test_a_label_is_one_short_line():
    assert short_name("a\nb" + "c" * 200, 10) == "a bcccccc…"
