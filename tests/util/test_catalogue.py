"""Nothing that a person reads lacks its Japanese. `make messages` refreshes the catalogue."""

import re

import pytest

from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import Problem
from tests import catalogue, untranslated

# Streamers' and engineers' words, for which an office says 発言者 and 記録中.
JARGON = re.compile("話者|配信|セッション|デーモン")


@pytest.fixture(scope="module")
def japanese():
    return {each.id: each.string for each in catalogue.read() if each.id}


def test_every_message_is_translated_and_none_is_left_over(japanese):
    said = catalogue.templates()
    assert sorted(each for each in said if not japanese.get(each)) == []
    assert sorted(japanese.keys() - said) == []


def test_every_problem_is_in_the_catalogue(japanese):
    listed = [each for each in vars(problems).values() if isinstance(each, Problem)]
    templates = {template for each in listed for template in each[:2] if template}
    assert templates and templates - japanese.keys() == set()


def test_a_translation_has_the_placeholders_of_its_english(japanese):
    fields = untranslated.placeholders
    assert [key for key, words in japanese.items() if fields(key) != fields(words)] == []


def test_a_sentence_is_not_left_in_english(japanese):
    sentences = [key for key in japanese if re.search(r"[a-z]+ [a-z]+ [a-z]+", key)]
    assert [key for key in sentences if japanese[key].isascii()] == []


def test_the_japanese_is_that_of_an_office(japanese):
    assert [words for words in japanese.values() if JARGON.search(words)] == []


@pytest.mark.parametrize("page", ["troubleshooting", "slack", "discord", "matrix"])
def test_the_messages_that_a_page_quotes_are_said(japanese, page):
    text = (catalogue.ROOT / f"docs/ja/{page}.md").read_text("utf-8")
    cells = re.findall(r"^\| (.*?) \|", text, re.MULTILINE)
    quotes = [x for cell in cells for x in re.findall("`(.*?)`", cell)]
    said = "\n".join(japanese.values())
    patterns = {each: ".*".join(map(re.escape, each.strip("…").split("…"))) for each in quotes}
    in_japanese = [each for each in quotes if re.search("[ぁ-ヿ]", each)]
    assert [each for each in in_japanese if not re.search(patterns[each], said)] == []


def test_the_compiled_catalogue_is_up_to_date():
    assert catalogue.COMPILED.read_bytes() == catalogue.compiled(catalogue.read())


def test_no_plain_words_are_handed_to_what_shows_them():
    found = [
        f"{file.relative_to(catalogue.ROOT)}:{fault}"
        for file in catalogue.sources(".py")
        for validates in [file.parent.name == "config" or file.stem in ("settings", "link")]
        for fault in untranslated.in_python(file.read_text("utf-8"), validates)
    ]
    assert found == []


def test_the_pages_hold_no_words_of_their_own():
    pages = {file.name: file.read_text("utf-8") for file in catalogue.sources(".html")}
    assert pages
    assert [(name, x) for name, page in pages.items() for x in untranslated.in_template(page)] == []


@pytest.mark.parametrize(
    "source",
    [
        'NeedsOperator(Text("it broke"), "mend it")',
        'UsageError(f"{cause}; {fix}")',
        'ConfigError("; ".join(mistakes))',
        'FIX = "mend it"\nNeedsOperator(cause, FIX)',
        'self.health.problem("an event", f"session {name} is lost")',
        'problems.NEEDS_KEY.mistake(what="listing sessions")',
        'Text("{why}", why="it broke" if bad else other)',
        'Text(f"no {name}")',
        'Text("no {name}", title=name)',
        'ValueError("give a number")',
        'print("all is well")',
    ],
)
def test_plain_words_in_the_source_would_be_found(source):
    assert list(untranslated.in_python(source, validates=True))


@pytest.mark.parametrize(
    "source",
    [
        "<button>Save</button>",
        "{% if lost %}<p>保存できません</p>{% endif %}",
        '<input placeholder="type a word">',
        '{{ button("Save it") }}',
        "{{ _(words) }}",
        '{{ _("Hello, {name}") }}',
    ],
)
def test_plain_words_on_a_page_would_be_found(source):
    assert list(untranslated.in_template(source))
