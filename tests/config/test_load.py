"""Reading a config as people write and save it."""

from datetime import datetime
from unittest import mock
from zoneinfo import ZoneInfo

import pytest

from mojiokoshi_relay.config.load import MOST_CHARACTERS
from mojiokoshi_relay.service.link import subscribe_url
from tests.config.samples import HERE

JAPANESE = '# 議事録の設定\n[destinations."議事録"]\nadapter = "console"\n'


def test_all_mistakes_are_told_at_once_by_place(mistakes):
    assert mistakes("""
        langauge = "ja"
        timezone = "tokyo"
        [sources.team]
        poll_seconds = 0
        [destinations.minutes]
        adapter = "slack"
        source = "taem"
        bot_token = "xoxb-1"
        chanel = "#minutes"
        log_level = "debug"
        [destinations.other]
        adapter = "discrod"
    """) == [
        'langauge: unknown key; did you mean "language"?',
        'timezone: no such time zone; name a region and a city, like "Asia/Tokyo"',
        "sources.team.poll_seconds: it should be greater than 0",
        'destinations.minutes.source: no such source; did you mean "team"?',
        "destinations.minutes.log_level: move this key up, above the first [table]",
        "destinations.minutes.channel: this key is missing; add it",
        'destinations.minutes.chanel: unknown key; did you mean "channel"?',
        'destinations.other.adapter: no such adapter; did you mean "discord"?',
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_bom_and_any_line_end_load(read, encoding, line_end):
    assert list(read(JAPANESE.replace("\n", line_end), encoding).destinations) == ["議事録"]


@pytest.mark.parametrize("encoding", ["shift_jis", "euc_jp", "utf-16"])
def test_another_encoding_is_told_to_save_as_utf8(mistakes, encoding):
    (told,) = mistakes(JAPANESE, encoding)
    assert "save it as UTF-8" in told
    assert "UTF-8 にして保存" in "".join(mistakes(JAPANESE, encoding, language="ja"))


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("api_key = “hush”", "plain quotes"),
        ('api_key\u3000= "hush"', "full-width space"),
        ('api_key =\xa0"hush"', "no-break space"),
        ('api_key ＝ "hush"', "full-width sign"),
        ('exclude_speakers = ["hush"、"b"]', "full-width sign"),
        ('api_key = { file = "C:\\Users\\hush.txt" }', "single quotes"),
        ("[destinations.議事録]", "Japanese name in quotes"),
        ('ねこ = "山田"', "Japanese name in quotes"),
        ("thread = True", "lower case"),
        ("api_key = hush", "in quotes"),
        ('api_key = "hush', "closing quote"),
        ('api_key: "hush"', "with = and not :"),
        ("```toml", "remove the ``` lines"),
        ("[sources.team]", "stands twice"),
    ],
)
def test_a_line_that_is_not_toml_gets_its_number_and_a_hint(mistakes, line, hint):
    (told,) = mistakes(f"[sources.team]\n{line}{HERE}")
    assert "line 2" in told and hint in told and "hush" not in told


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "destinations: there is none"),
        ('[destinations]\nadapter = "console"', "destinations: give each a name"),
        ('[[destinations]]\nadapter = "console"', "destinations: give each a name"),
        ("[destination.a]", 'destination: unknown key; did you mean "destinations"?'),
        ("[destinations.a]", "destinations.a.adapter: this key is missing"),
        (f"[sources.a]\n[sources.b]{HERE}", "destinations.here.source: say which: a, b"),
        (f'language = "fr"{HERE}', "language: it should be 'ja' or 'en'"),
        (f'_env_file = "a"{HERE}', "_env_file: unknown key"),
        (f"retention_days = true{HERE}", "retention_days: give a number"),
        (f"retention_days = -1{HERE}", "retention_days: it should be greater than or equal to 0"),
        (f'listen = "localhost:99999"{HERE}', "listen: write an address and a port"),
        (f'store = "mysql://u:hush@h/d"{HERE}', "store: a URL must begin with postgresql://"),
        (f'store = "C:\\temp\\new.db"{HERE}', "store: write a Windows path in single quotes"),
        (f'[sources.a]\nbase_url = "https://h/#token=hush"{HERE}', "sources.a.base_url: give"),
        (f'{HERE}hours = ["Mon", "9-10"]', "destinations.here.hours.item 2: write hours like"),
        (f'{HERE}match = "定例"', "destinations.here.match: write it as a table"),
        (f'{HERE}thread = "perhaps"', "destinations.here.thread: write true or false"),
    ],
)
def test_a_wrong_value_is_named_by_place_and_never_quoted(mistakes, text, told):
    found = mistakes(text)
    assert found[0].startswith(told) and "hush" not in "".join(found)


def test_a_file_that_is_far_too_large_is_refused(mistakes):
    assert "too large" in mistakes("#" * (MOST_CHARACTERS + 1))[0]


def test_loose_spellings_are_read(read, tmp_path):
    config = read("""
        language = " ＥＮ "
        timezone = "asia/tokyo"
        listen = 8080
        retention_days = "３０"
        store = "議事録\u3000保存/relay.db"
        [sources.team]
        base_url = " https://example.org/ "
        exclude_speakers = 123456789012345678
        [destinations.here]
        adapter = " Console"
    """)
    assert (config.top.language, config.zone) == ("en", ZoneInfo("Asia/Tokyo"))
    assert (config.top.listen, config.top.retention_days) == (("127.0.0.1", 8080), 30)
    assert config.store_location() == tmp_path / "議事録\u3000保存/relay.db"
    assert subscribe_url(config.sources["team"].base_url) == "wss://example.org/v1/subscribe"
    assert config.sources["team"].exclude_speakers == ["123456789012345678"]
    assert config.destinations["here"].source == "team"


def test_a_machine_whose_zone_has_no_name_keeps_its_offset(read):
    with mock.patch("tzlocal.get_localzone", side_effect=LookupError("JST-9")):
        zone = read(HERE).zone
    assert datetime.now(zone).utcoffset() == datetime.now().astimezone().utcoffset()


def test_a_destination_may_have_its_own_language_and_zone(read):
    config = read(f'timezone = "Asia/Tokyo"{HERE}language = "en"\ntimezone = "UTC"')
    here = config.destinations["here"]
    assert here.style.words != config.style.words
    assert here.style.zone == here.selection.zone == ZoneInfo("UTC") != config.zone


@pytest.mark.parametrize(
    ("key", "written", "variable", "value"),
    [
        ("language", '"ja"', "en", "en"),
        ("timezone", '"UTC"', "Asia/Tokyo", ZoneInfo("Asia/Tokyo")),
        ("store", '{ file = "url.txt" }', "postgresql://h/d", "postgresql://h/d"),
        ("listen", "1", "[::1]:9000", ("::1", 9000)),
        ("reconnect_grace_seconds", "1", "2.5", 2.5),
        ("retention_days", "1", "0", 0),
        ("retention_days", "1", "", 1),
        ("log_level", '"error"', "DEBUG", "debug"),
        ("log_format", '"text"', "json", "json"),
    ],
)
def test_a_variable_overrides_a_top_level_key(read, monkeypatch, key, written, variable, value):
    monkeypatch.setenv(f"MOJI_RELAY_{key.upper()}", variable)
    assert getattr(read(f"{key} = {written}{HERE}").top, key) == value


def test_a_wrong_variable_is_named(mistakes, monkeypatch):
    monkeypatch.setenv("MOJI_RELAY_RETENTION_DAYS", "a week")
    assert mistakes(HERE) == [
        "retention_days: give a number"
        " (it is set by the environment variable MOJI_RELAY_RETENTION_DAYS)"
    ]


def test_what_works_but_is_unwise_draws_a_warning(read):
    config = read("""
        [sources.near]
        base_url = "http://localhost:1"
        subscribe_url = "ws://[::1]:1"
        [sources.far]
        base_url = "http://example.org"
        webhook_secret = "whsec_a"
        [destinations.room]
        adapter = "matrix"
        source = "far"
        homeserver = "http://example.org"
        access_token = "a"
        room = "#a:example.org"
    """)
    assert [warning.partition(":")[0] for warning in config.warnings] == [
        "sources.far.base_url",
        "destinations.room.homeserver",
        "sources.near",
        "sources.far.webhook_secret",
    ]


def test_a_misspelt_heading_hides_no_mistake_beneath_it(mistakes):
    assert mistakes("""
        [source.team]
        api_kye = "mjk_live_1"
        [destination.minutes]
        adapter = "console"
        source = "taem"
        thred = false
    """) == [
        'source: unknown key; did you mean "sources"?',
        'destination: unknown key; did you mean "destinations"?',
        'sources.team.api_kye: unknown key; did you mean "api_key"?',
        'destinations.minutes.source: no such source; did you mean "team"?',
        'destinations.minutes.thred: unknown key; did you mean "thread"?',
    ]


def test_keys_that_do_not_go_together_are_told_with_the_other_mistakes(mistakes):
    found = mistakes(f'retention_days = "x"\nweb = 80\nlisten = 80\nshare_sources = true\n{HERE}')
    assert [each.partition(":")[0] for each in found] == ["retention_days", "web", "share_sources"]
    assert len(mistakes(f'store = "mysql://db"\nshare_sources = true\n{HERE}')) == 1
