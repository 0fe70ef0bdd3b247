"""Secrets: in place, in a variable or in a file, and never in a message."""

import pytest

from mojiokoshi_relay.util.errors import NeedsOperator
from tests.config.samples import with_key
from tests.harness import document, shows, unpaced


@pytest.mark.parametrize("written", ['" hush "', '{ env = "THE_KEY" }', '{ file = "key.txt" }'])
def test_each_form_gives_the_trimmed_value(read, tmp_path, monkeypatch, written):
    monkeypatch.setenv("THE_KEY", "hush\n")
    (tmp_path / "key.txt").write_bytes("hush\u3000\r\n".encode("utf-8-sig"))
    config = read('store = "postgresql://u:hush@h/d"\n' + with_key(written))
    assert config.sources["team"].key() == "hush" and "hush" not in repr(config)


def test_the_store_may_be_a_secret(read, tmp_path):
    (tmp_path / "url.txt").write_text("postgresql://u:hush@h/d\n", encoding="utf-8")
    config = read('store = { file = "url.txt" }\n' + with_key('"a"'))
    assert config.store_location() == "postgresql://u:hush@h/d"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read the secret file"),
        (b"\n", "no secret is set in the file"),
        ("hush".encode("utf-16"), "is not UTF-8"),
        (b"hush\nhush", "holds a line break"),
        ("キー: hush".encode(), "full-width character"),
    ],
)
def test_a_bad_file_fails_only_when_used_and_can_be_mended(read, tmp_path, content, cause):
    if content:
        (tmp_path / "key.txt").write_bytes(content)
    source = read(with_key('{ file = "key.txt" }')).sources["team"]
    with pytest.raises(NeedsOperator, match=cause) as raised:
        source.key()
    assert "key.txt" in str(raised.value) and "hush" not in str(raised.value).split("key.txt")[1]
    (tmp_path / "key.txt").write_bytes(b"mended")
    assert source.key() == "mended"


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ('{ env = "mjk_live_hush" }', "not the secret"),
        ('{ env = "xoxb-1-hush" }', "not the secret"),
        ('{ file = "mjk_live_hush" }', "the name of a file"),
        ('{ file = "https://discord.com/api/webhooks/1/hush" }', "the name of a file"),
        ('{ file = "C:\\new\\token.txt" }', "single quotes"),
        ('{ env = "A", file = "hush" }', "write the secret in quotes"),
        ('["hush"]', "write the secret in quotes"),
        ('""', "write the secret in quotes"),
    ],
)
def test_a_secret_in_the_wrong_place_is_refused_unquoted(mistakes, written, told):
    (found,) = mistakes(with_key(written))
    assert found.startswith("sources.team.api_key: ") and told in found and "hush" not in found


async def test_of_forty_sources_only_the_one_without_its_file_is_parked(relay, service, discord):
    room = discord.room()
    settings = document(service, unpaced(room, source="team"))
    for name in (f"s{number}" for number in range(39)):
        key = {"file": "absent.txt"} if name == "s0" else service.add_key()
        settings["sources"][name] = {"api_key": key, "base_url": service.base_url}
        settings["destinations"][name] = {"adapter": "console", "source": name}
    await relay.start(settings)
    assert relay.states("sources") == ["ok", "parked", *["ok"] * 38]
    assert any("absent.txt" in entry.get("cause", "") for entry in relay.logs)
    (await relay.meeting(service)).say("佐藤", "はい")
    await shows(room, "佐藤: はい")
