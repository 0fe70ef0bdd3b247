"""Keys in the wrong table, and mistakes that could hide one another."""

import pytest

from mojiokoshi_relay.config.edit import save_edit
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.util.secret import Secret

SLACK = '[destinations."議事録"]\nadapter = "slack"\nchannel = "#a"\n'
ENDS_IN_MATCH = f'{SLACK}bot_token = "a"\n[destinations."議事録".match]\ntitle = ["朝会"]\n'
ENDS_IN_SECRET = f'{SLACK}[destinations."議事録".bot_token]\nfile = "a.txt"\n'
HERE = '[destinations.here]\nadapter = "console"\n'
OWN_TABLE = 'it belongs under [destinations."議事録"], above [destinations."議事録".'


def test_a_line_added_to_a_saved_config_belongs_to_its_destination(tmp_path):
    titles = ['朝会 "A" \\ \x7f']
    table = {"adapter": "slack", "bot_token": Secret("a"), "channel": "#a", "app_token": None}
    document = {
        "sources": {"team": {"api_key": Secret("b")}},
        "destinations": {"議事録": table | {"match": {"title": titles}}},
        "language": "en",
    }
    save_edit(file := tmp_path / "config.toml", lambda new: new.update(document), is_first=True)
    with file.open("a", encoding="utf-8") as stream:
        stream.write("thread = false\n")
    config = load(file)
    saved = config.destinations["議事録"]
    assert (saved.thread, saved.selection.match) == (False, {"title": titles})
    assert (config.top.language, config.sources["team"].key(), config.warnings) == ("en", "b", [])


@pytest.mark.parametrize("start", [ENDS_IN_MATCH, ENDS_IN_SECRET], ids=["match", "secret"])
@pytest.mark.parametrize(
    ("line", "home"),
    [
        ("thread = false", OWN_TABLE),
        ('hours = ["Mon"]', OWN_TABLE),
        ("requests_per_minute = 1.5", OWN_TABLE),
        ('app_token = { env = "A" }', OWN_TABLE),
        ("retention_days = 30", "above the first [table]"),
        ('exclude_speakers = ["ねこ"]', "under [sources.NAME]"),
    ],
)
def test_a_line_under_a_sub_table_is_told_where_it_belongs(mistakes, start, line, home):
    (told,) = mistakes(start + line)
    assert f".{line.split()[0]}: move this key" in told and home in told


@pytest.mark.parametrize(
    ("text", "home"),
    [
        (
            f'{HERE}[sources.a.speaker_names]\ncat = "山田"\npoll_seconds = 9',
            "[sources.a], above",
        ),
        (f'{HERE}[sources.a.api_key]\nenv = "A"\nthread = false', "[destinations.NAME]"),
        (f'{HERE}[store]\nenv = "A"\nlanguage = "en"', "above the first [table]"),
        (f'{HERE}exclude_speakers = ["ねこ"]', "[sources.NAME]"),
        (f'{HERE}[sources.a]\nchannel = "#a"', "[destinations.NAME]"),
        (f"thread = false\n{HERE}", "[destinations.NAME]"),
    ],
)
def test_so_is_any_other_key_in_the_wrong_table(mistakes, text, home):
    (told,) = mistakes(text)
    assert "move this key" in told and home in told


@pytest.mark.parametrize("line", ['language = "en"', 'api_url = "a"', 'thread = "general"'])
def test_a_key_that_could_be_a_sessions_field_loads_with_a_warning(read, line):
    config = read(ENDS_IN_MATCH + line)
    assert list(config.destinations["議事録"].selection.match) == ["title", line.split()[0]]
    (warning,) = config.warnings
    assert OWN_TABLE in warning and "write match = { … }" in warning


@pytest.mark.parametrize(
    "text",
    [
        f'{HERE}match = {{ thread = false, language = "ja" }}',
        f"{HERE}match.thread = false",
        f'{ENDS_IN_MATCH}channel = "general"\nlanguage = ["ja"]\nthread = [false]',
        f'{ENDS_IN_MATCH}[destinations."議事録".match.source]\nid = 1',
    ],
)
def test_a_sessions_field_that_is_plainly_meant_loads_in_silence(read, text):
    config = read(text)
    (destination,) = config.destinations.values()
    assert destination.thread and destination.selection.match and config.warnings == []


@pytest.mark.parametrize(
    ("table", "places"),
    [
        ('adapter = "console"\nthred = false', ["source", "thred"]),
        ('adaptor = "console"\nthred = false', ["adapter", "source", "adaptor", "thred"]),
        ('adapter = "slak"\nchanel = "a"\nlisten = 1', ["source", "adapter", "chanel", "listen"]),
        ('adapter = "console"\nthread = 9\n[destinations]\nb = 1', ["", "thread", "source"]),
    ],
)
def test_no_mistake_hides_another(mistakes, table, places):
    found = mistakes(f'[sources.team]\npol_seconds = 1\n[destinations.a]\nsource = "teem"\n{table}')
    expected = [f"destinations.a.{place}" if place else "destinations" for place in places]
    assert sorted(told.partition(":")[0] for told in found) == sorted(
        ["sources.team.pol_seconds", *expected]
    )


def test_every_wrong_field_of_a_match_is_named(mistakes):
    (told,) = mistakes(f"{HERE}match = {{ title = [], room = 1.5 }}")
    assert "give title and room one value" in told
