"""A file that no person wrote is refused before TOML spends anything on it."""

import tomllib
from unittest import mock

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from mojiokoshi_relay.config.limits import check_limits
from mojiokoshi_relay.config.statements import headings
from tests.config.samples import HERE

KEY = ".".join("a" * 20_000)
EXCESSES = {
    "lists": ("a = " + "[" * 500_000, "nested more than 16 deep"),
    "bare brackets": ("[" * 500_000, "nested more than 16 deep"),
    "tables": ("a = " + "{a=" * 500_000, "nested more than 16 deep"),
    "after a string": ('a = ["""]"""", ' + "[" * 500_000, "nested more than 16 deep"),
    "key": (f"{KEY} = 1", "more than 16 dotted parts"),
    "heading": (f"[{KEY}]", "more than 16 dotted parts"),
    "quoted key": ('"=" . ' * 20_000 + "a = 1", "more than 16 dotted parts"),
    "many keys": ("a.b.c.d = 1\n" * 30_000, "more than 100,000 keys"),
    "number": ("a = " + "9" * 5000, "over 500 characters"),
    "long list": ("a = [" + "1," * 1_000_000, "more than 100,000 keys"),
}


@pytest.mark.parametrize(("text", "limit"), EXCESSES.values(), ids=EXCESSES)
def test_the_limit_is_stated(mistakes, text, limit):
    with mock.patch.object(tomllib, "loads", side_effect=AssertionError):
        (told,) = mistakes(text)
    assert limit in told and "at line" in told and len(told) < 300


def test_the_deepest_config_allowed_loads(read):
    key = ".".join("a" * 16)
    config = read(f"{HERE}match = " + f"{{ {key} = " * 16 + "1" + " }" * 16)
    assert list(config.destinations["here"].selection.match) == [".".join("a" * 256)]


@given(st.text("[]{}.=#\"'\\\n a", max_size=20), st.booleans())
def test_signs_in_strings_and_comments_do_not_count(words, multiline):
    words *= 20
    document = {words: {"a": [[words]], "b": words}}
    text = f"# {'[.' * 20}\nc = '''\n{'[.' * 20}'''\n"
    text += tomli_w.dumps(document, multiline_strings=multiline)
    check_limits(text, "config.toml")
    assert list(headings(text)) == [(words,)]
