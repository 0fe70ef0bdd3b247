"""What one line costs does not grow faster than its length."""

import time
import unicodedata

import pytest
import regex

from mojiokoshi_relay.meeting.replacements import Replacements, changed_alike
from mojiokoshi_relay.service.wire import MOST_TEXT_CHARACTERS
from mojiokoshi_relay.util.text import folded, graphemes, longest_start, normalised

FLAG = "\U0001f1ef\U0001f1f5"
RUNS = {"accents": "\u0301\u0316", "tibetan": "\u0f73", "half-width": "\uff9e\u0301", "flags": FLAG}
# Each took from 7 to 40 seconds while its cost was quadratic.
MOST_SECONDS = 2


@pytest.mark.parametrize("run", RUNS)
def test_the_longest_line_is_matched_and_cut_quickly(run):
    rest = " x" + RUNS[run] * ((MOST_TEXT_CHARACTERS - 3) // len(RUNS[run]))
    began = time.process_time()
    assert Replacements({"鯖": "サーバー"}).applied("鯖" + rest) == "サーバー" + rest
    assert normalised(rest).startswith("x")
    assert rest.startswith(longest_start(rest, lambda start: len(start) < len(rest) - 1))
    assert time.process_time() - began < MOST_SECONDS


def test_long_lines_are_not_compared_with_each_other():
    began = time.process_time()
    assert changed_alike("a " * 2000 + "c", "a " * 2000, "b " * 2000) is None
    assert time.process_time() - began < MOST_SECONDS


@pytest.mark.parametrize(
    "text", [FLAG * 3, FLAG * 2 + FLAG[0] + "\u0301a", f"\u0600{FLAG * 3}\u0301"]
)
def test_flags_are_paired_as_unicode_pairs_them(text):
    assert graphemes(text) == regex.findall(r"\X", text)


def test_a_name_full_of_accents_is_folded_as_a_whole():
    name = "e" + "\u0316\u0301" * 49
    assert folded(name) == unicodedata.normalize("NFKC", name)
