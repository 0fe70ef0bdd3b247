"""The glossary, the mark words and the speakers."""

import pytest

from mojiokoshi_relay.config.glossary import MOST_ENTRIES
from mojiokoshi_relay.settings import glossary, speakers
from mojiokoshi_relay.settings.glossary import glossary_rows, odd_heading
from mojiokoshi_relay.util.errors import UsageError
from tests.settings.conftest import CONSOLE

ROWS = {"サーバ": "サーバー", "えーあい": "AI"}


@pytest.mark.parametrize(
    "pasted",
    [
        "サーバ\tサーバー\nえーあい\tAI",
        "\ufeffサーバ\tサーバー\r\n\t\r\n\r\nえーあい\tAI\r\n",
        "\n\r サーバ\u3000\t サーバー\t\rえーあい\tAI\t",
        '\t"サーバ"\t\t"サーバー\n"\n\tえーあい\t\tAI',
        "サーバ\tサーバー\nｻｰﾊﾞ\tサーバー\nえーあい\tAI\nサーバ\tサーバー",
        'サーバ,サーバー\n"えーあい",AI',
        "サーバ → サーバー\nえーあい→AI",
    ],
)
def test_rows_as_they_are_pasted(pasted):
    assert glossary_rows(pasted) == ROWS


@pytest.mark.parametrize(
    ("pasted", "rows"),
    [
        ('a\t"say ""b"", c"', {"a": 'say "b", c'}),
        ('"two\nlines"\tb', {"two lines": "b"}),
        ("誤\t正", {"誤": "正"}),
        ("えーと、\t", {"えーと、": ""}),
        ("\tえーと、\t\r\n\ta\tb\r\n\tあのー\t\r\n", {"えーと、": "", "a": "b", "あのー": ""}),
        ("せんえん\t1,000円", {"せんえん": "1,000円"}),
        ('せんえん,"1,000円"', {"せんえん": "1,000円"}),
    ],
)
def test_quotes_commas_and_blanks_that_are_meant(pasted, rows):
    assert glossary_rows(pasted) == rows


@pytest.mark.parametrize("row", ['"a\tb', '"c" d\te'])
def test_a_stray_quote_is_refused_by_its_row(row):
    with pytest.raises(UsageError, match="row 2 has a cell that begins with a quotation mark"):
        glossary_rows(f"x\ty\n{row}\nz\tw")


def test_the_first_row_is_left_out_only_on_request():
    pasted = "\n読み方\t表記\nサーバ\tサーバー\nえーあい\tAI"
    assert glossary_rows(pasted) == {"読み方": "表記"} | ROWS
    assert glossary_rows(pasted, without_first=True) == ROWS
    assert not odd_heading(pasted)


@pytest.mark.parametrize(
    ("heading", "indent"),
    [("用語集", ""), ("誤\t正\t備考", ""), ("\t正", ""), ("用語集\t\t", "\t")],
)
def test_a_heading_of_any_shape_can_be_left_out(heading, indent):
    pasted = f"{heading}\n{indent}サーバ\tサーバー\n{indent}えーあい\tAI"
    assert odd_heading(pasted) == " | ".join(heading.split())
    assert glossary_rows(pasted, without_first=True) == ROWS
    with pytest.raises(UsageError, match="row 4"):
        glossary_rows(f"{pasted}\n{indent}a", without_first=True)


@pytest.mark.parametrize(
    ("pasted", "says"),
    [
        (" \n\t\n", "no rows"),
        ("1,000円\n2,000円", r"row 1 \(1,000円\) is one cell"),
        ("約１，０００円", "row 1 .* is one cell"),
        ("りんご\nみかん", "row 1"),
        ("a\tb\n\nc", r"row 3 \(c\)"),
        ("a\tb\n\tc", "row 2"),
        ("1\ta\tb", r"row 1 \(1 \| a \| b\)"),
        ("a\tb\nＡ\tc", "rows 1 and 2"),
        (f"a\t{'b' * 200_000}", "row 1 has a cell of over 200"),
        ("\n" * 200_000 + "a\tb", "over 10,000"),
    ],
    ids=range(10),
)
def test_a_bad_paste_names_its_row(pasted, says):
    with pytest.raises(UsageError, match=says):
        glossary_rows(pasted)


def test_a_config_without_a_source_gets_one_without_a_key(file):
    config = file.change(glossary.add_to_glossary("(link)", ROWS))
    assert file.document["sources"] == {"team": {"glossary": ROWS}}
    assert config.destinations["out"].source == "team"


def test_a_word_is_changed_and_removed_in_any_spelling(file):
    file.write(
        f'[sources.a.glossary]\n"ＡＩ " = "x" # ours\nb = "c"\n[sources.b]\n{CONSOLE}source="a"'
    )
    file.change(glossary.add_to_glossary("a", {"ai": "人工知能", "えー": ""}))
    assert '"ＡＩ " = "人工知能" # ours\n' in file.text
    config = file.change(glossary.remove_from_glossary("a", "ＡＩ"))
    assert glossary.found_in(config.sources["a"].glossary, "") == [("えー", ""), ("b", "c")]
    assert glossary.found_in(config.sources["a"].glossary, " Ｃ") == [("b", "c")]
    with pytest.raises(UsageError, match="no source named gone"):
        file.change(glossary.add_to_glossary("gone", ROWS))


def test_a_glossary_fills_up_to_its_limit_and_no_further(file):
    pasted = "\n".join(f"語{n}\tことば{n}" for n in range(MOST_ENTRIES))
    config = file.change(glossary.add_to_glossary("", glossary_rows(pasted)))
    assert len(config.sources["team"].glossary) == MOST_ENTRIES
    with pytest.raises(UsageError, match="over 10,000 entries"):
        file.change(glossary.add_to_glossary("", ROWS))


def test_mark_words(file):
    file.write(f'[sources.a]\nmark_words.agenda = "次に"\n{CONSOLE}')
    typed = {"agenda": "次に\r\n", "action": " 宿題\r\n\r\nTODO\tｔｏｄｏ"}
    file.change(glossary.set_mark_words("a", typed))
    assert file.document["sources"]["a"]["mark_words"] == {
        "agenda": "次に",
        "action": ["宿題", "TODO"],
    }
    with pytest.raises(UsageError, match="“todo” is given to two marks"):
        glossary.set_mark_words("a", {"decision": "TODO", "action": "todo"})
    assert file.change(glossary.set_mark_words("a", {})).sources["a"].mark_words == {}


def test_a_speaker_is_listed_once_however_the_name_is_typed(file):
    file.write(f"[sources.a]\nexclude_speakers = 42\n{CONSOLE}")
    keys = file.change(
        speakers.exclude_speaker("a", "たぬき"),
        speakers.exclude_speaker("a", " @たぬき"),
        speakers.exclude_speaker("a", "４２"),
        speakers.name_speaker("a", "Neko", "山田"),
        speakers.name_speaker("a", "ＮＥＫＯ", "田中"),
    ).sources["a"]
    assert (keys.exclude_speakers, keys.speaker_names) == (["42", "たぬき"], {"Neko": "田中"})
    file.change(speakers.exclude_speaker("a", "42", False), speakers.unname_speaker("a", "Neko"))
    assert file.document["sources"]["a"] == {"exclude_speakers": ["たぬき"]}


@pytest.mark.parametrize(
    "change", [speakers.unname_speaker("a", "いぬ"), speakers.name_speaker("a", "いぬ", "佐藤")]
)
def test_one_who_is_excluded_by_a_given_name_stays_excluded_without_it(file, change):
    file.write(f'[sources.a]\nexclude_speakers = "田中"\nspeaker_names."いぬ" = "田中"\n{CONSOLE}')
    assert file.change(change).sources["a"].exclude_speakers == ["田中", "いぬ"]


@pytest.mark.parametrize(("typed", "says"), [("\u200b\u3000", "is blank"), ("a" * 201, "is over")])
def test_a_blank_or_endless_word_is_refused(typed, says):
    for make in (
        speakers.exclude_speaker,
        lambda *given: glossary.add_to_glossary("", {typed: "a"}),
    ):
        with pytest.raises(UsageError, match=says):
            make("", typed)
