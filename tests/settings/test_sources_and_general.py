"""Sources, and the settings of the whole relay."""

import pytest

from mojiokoshi_relay.settings import general, sources
from mojiokoshi_relay.util.errors import UsageError
from tests.settings.conftest import CONSOLE


def test_only_what_differs_from_the_defaults_is_written(file):
    file.change(general.set_keys({"language": "ja", "timezone": "", "retention_days": "7"}))
    assert file.text == CONSOLE
    file.change(general.set_keys({"timezone": "Asia/Tokyo", "retention_days": " ３０日"}))
    assert file.text == f'timezone = "Asia/Tokyo"\nretention_days = 30\n\n{CONSOLE}'
    top = file.change(general.set_keys({"timezone": "", "retention_days": "0"})).top
    assert (top.timezone, top.retention_days) == (None, 0)


@pytest.mark.parametrize(
    ("key", "typed", "says"),
    [
        *(("retention_days", each, "from 0 to") for each in ("", "-1", "nan", "1e9", "36501")),
        ("timezone", "../etc/passwd", "no such time zone"),
        ("language", "fr", "language"),
    ],
)
def test_a_bad_value_changes_nothing(file, key, typed, says):
    with pytest.raises(UsageError, match=says):
        file.change(general.set_keys({key: typed, "store": "other.db"}))
    assert file.text == CONSOLE


def test_no_other_key_can_be_set(file):
    file.change(general.set_keys({"language": "en", "store": "other.db", "web": "0.0.0.0:80"}))
    assert file.document.keys() == {"language", "destinations"}


def test_a_key_that_the_environment_sets_is_fixed(file, monkeypatch):
    monkeypatch.setenv("moji_relay_language", "en")
    monkeypatch.setenv("MOJI_RELAY_TIMEZONE", '""')
    assert general.fixed() == {"language": "moji_relay_language"}
    with pytest.raises(UsageError, match="moji_relay_language"):
        general.set_keys({"language": "ja"})


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ({"key": " "}, "is blank"),
        ({"key": "ｍｊｋ_live"}, "full-width"),
        ({"key": "mjk_live_wrong"}, "the API key was refused"),
        ({"url": "file:///etc"}, "https://"),
    ],
)
async def test_a_key_is_checked_first(service, typed, says):
    with pytest.raises(UsageError, match=says):
        await sources.typed_key({"key": service.api_key, "url": service.base_url} | typed)


async def test_a_new_address_comes_with_a_new_key_and_without_the_old_socket(file, service):
    old = 'api_key.env = "KEY"\nbase_url = "http://127.0.0.1:1"\nsubscribe_url = "ws://127.0.0.1:1"'
    file.write(f"[sources.a]\n{old}\n{CONSOLE}")
    keys = await sources.typed_key({"key": f'"{service.api_key}"\u3000', "url": service.base_url})
    config = file.change(sources.set_key("a", keys))
    assert file.document["sources"]["a"] == {
        "api_key": {"file": "secrets/a-api_key.txt"},
        "base_url": service.base_url,
    }
    assert [each.verdict for each in await sources.findings(config, "a")] == ["ok"]
    assert file.change(sources.remove_key("a")).sources["a"].api_key is None


async def test_a_second_source_takes_no_destination_from_the_first(file):
    file.write(f"[sources.a]\n{CONSOLE}")
    keys = await sources.typed_key({"key": "mjk_live_1", "unchecked": "on"})
    config = file.change(sources.add("営業", keys))
    assert (config.destinations["out"].source, config.sources["営業"].key()) == ("a", "mjk_live_1")
    with pytest.raises(UsageError, match="in use"):
        file.change(sources.add("a", keys))
    with pytest.raises(UsageError, match="still take from this source: out"):
        file.change(sources.remove("a"))
    assert list(file.change(sources.remove("営業")).sources) == ["a"]
