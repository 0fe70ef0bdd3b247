"""Changing a config's text, in the layouts that people write."""

import copy
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mojiokoshi_relay.config.rewrite import rewritten

EXAMPLE = (Path(__file__).parents[2] / "config.example.toml").read_text(encoding="utf-8")
OUT = '# the channel\n[destinations.out]\nadapter = "console" # here\n'
LAYOUTS = [
    EXAMPLE,
    EXAMPLE.replace("\n", "\r\n"),
    OUT.rstrip(),
    f"# ours\n\n[sources.team]\n  poll_seconds = 5\n\n{OUT}",
    f"[sources.team.glossary] # words\n'a' = 'b' # why\n\n{OUT}",
    f'[sources.team]\n{OUT}[sources.team.glossary]\na = "b"\n[destinations.out.match]\nid = 1\n',
    f'sources.team.glossary.a = "b"\nlanguage = "ja"\n{OUT}',
    f'sources = {{ team = {{ glossary.a = "b", x.y = 1, z = 1, x.w = 2, v.u = 3 }} }}\n{OUT}',
    f'[sources]\nteam.glossary = {{a="b"}}\nother = {{}}\n{OUT}',
    f'[ sources . "team" ]\nexclude_speakers = [\n  "a", # left\n  "#=[",\n]\n{OUT}',
    f'{OUT}note = """\n[x]\n# y = "\n"""\n[[destinations.out.rule]]\nn = 1\n'
    "[[destinations.out.rule]]\nn = 2\n[destinations.out.rule.more]\nm = 1\n",
    'destinations.out.adapter = "console"\n',
]


def changed(text, *changes):
    """Each change is a dotted path and a value, or None to remove it."""
    wanted = tomllib.loads(text)
    for path, value in changes:
        *outer, last = path.split(".")
        table = wanted
        for key in outer:
            table = table.setdefault(key, {})
        table.pop(last, None) if value is None else table.update({last: copy.deepcopy(value)})
    result = rewritten(text, wanted)
    assert {"sources": {}} | tomllib.loads(result) == {"sources": {}} | wanted
    return result


words = st.text(st.sampled_from("ab語 .#=[\"'\\\n\x1b"), max_size=3)
changes = st.one_of(
    st.tuples(st.sampled_from(["language", "timezone", "destinations.out.a"]), st.none() | words),
    st.tuples(
        st.sampled_from(["sources.team.glossary", "destinations.out.match", "sources.new"]),
        st.none() | st.dictionaries(words, words, max_size=12),
    ),
    st.tuples(
        st.sampled_from(["sources.team.exclude_speakers", "destinations.out.rule"]),
        st.none() | st.lists(words | st.just("#=["), max_size=4),
    ),
    st.tuples(st.sampled_from(["sources.team", "destinations.new"]), st.none() | st.just({})),
    st.tuples(st.just("sources.team.glossary.a"), st.none() | words),
).filter(lambda change: change != ("destinations.new", None))


@pytest.mark.parametrize("text", LAYOUTS, ids=range(len(LAYOUTS)))
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(changes, min_size=1, max_size=4))
def test_any_change_is_made_and_keeps_the_comments_and_line_ends(text, wanted):
    result = changed(text, *wanted)
    comments = [line for line in text.splitlines() if line.startswith("#")]
    assert [line for line in result.splitlines() if line in comments] == comments
    assert result.count("\r\n") == (result.count("\n") if "\r" in text else 0)


@pytest.mark.parametrize("text", LAYOUTS, ids=range(len(LAYOUTS)))
def test_no_change_changes_nothing(text):
    assert changed(text).rstrip() == text.rstrip()


def test_a_comment_stays_with_what_it_is_about():
    text = f"# ours\n\n# the server\n[sources.team]\npoll_seconds=5  # quick\n\n{OUT}"
    assert changed(
        text,
        ("language", "en"),
        ("sources.team.poll_seconds", 1),
        ("sources.team.glossary.鯖", "サーバー"),
        ("sources.two", {"api_key": {"file": "key"}}),
        ("destinations.two", {"adapter": "console"}),
    ) == (
        '# ours\n\nlanguage = "en"\n\n# the server\n[sources.team]\npoll_seconds=1  # quick\n'
        'glossary = { "鯖" = "サーバー" }\n\n[sources.two]\napi_key = { file = "key" }\n\n'
        f'{OUT}\n[destinations.two]\nadapter = "console"\n'
    )


def test_the_items_of_a_list_keep_their_comments():
    text = "match = { id = 'x', title = [\n  'a', # one\n  'b', # two\n] } # end\n"
    assert changed(text, ("match.title", ["b", "c"])) == (
        "match = { id = 'x', title = [\n  'b', # two\n  \"c\",\n] } # end\n"
    )


def test_a_table_that_outgrows_its_line_gets_a_line_for_each_entry():
    text = '[sources.team]\nglossary = { a = "b" } # words\n'
    result = changed(text, ("sources.team.glossary", {f"w{n}": "x" for n in range(10_000)}))
    assert "# words" in result and result.count("\nglossary.w") == 10_000
