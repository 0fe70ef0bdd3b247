"""Values as env files keep them, and tokens pasted where a name should be."""

from pathlib import Path

import pytest

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.util.errors import FixNeeded
from tests.config.samples import HERE, with_key

PREFIXES = (
    *("mct_", "mat_", "mpt_", "mcr_", "mar_", "syt_", "syr_"),
    *("xoxe.", "xoxe.xoxb-1-", "xoxe-1-", "xoxp-1-", "xapp-1-", "whsec_"),
)


@pytest.mark.parametrize("written", ['{ env = "THE_KEY" }', '{ file = "key.txt" }'])
@pytest.mark.parametrize(
    ("kept", "value"),
    [('"hush"', "hush"), ("'hush'\r\n", "hush"), ("“ hush ”", "hush"), ('"hush\'"', "hush'")],
)
def test_quotes_round_a_secret_are_dropped(read, tmp_path, monkeypatch, written, kept, value):
    monkeypatch.setenv("THE_KEY", kept)
    (tmp_path / "key.txt").write_text(kept, encoding="utf-8")
    assert read(with_key(written)).sources["team"].key() == value


@pytest.mark.parametrize(
    ("kept", "cause"),
    [('"hush', "stray quote"), ('"hush" # mine', "stray quote"), ('""', "no secret is set")],
)
def test_other_quotes_are_named(read, monkeypatch, kept, cause):
    monkeypatch.setenv("THE_KEY", kept)
    with pytest.raises(FixNeeded, match=cause) as raised:
        read(with_key('{ env = "THE_KEY" }')).sources["team"].key()
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("key", "kept", "value"),
    [
        ("store", '"postgresql://h/d"', "postgresql://h/d"),
        ("store", "'/data/relay.db'", "/data/relay.db"),
        ("listen", '"127.0.0.1:8080"', ("127.0.0.1", 8080)),
        ("retention_days", '"30"', 30),
        ("retention_days", '""', 7),
        ("language", "'en'", "en"),
    ],
)
def test_quotes_round_a_variable_are_dropped(read, monkeypatch, key, kept, value):
    monkeypatch.setenv(f"MOJI_RELAY_{key.upper()}", kept)
    assert getattr(read(HERE).top, key) == value


def test_quotes_round_the_configs_name_are_named(tmp_path):
    with pytest.raises(ConfigError, match="includes its quotes"):
        load(Path(f'"{tmp_path}/config.toml"'))


@pytest.mark.parametrize("form", ["env", "file"])
@pytest.mark.parametrize(
    "token",
    [
        *(f"{prefix}hush" for prefix in PREFIXES),
        "'mct_hush'",
        "Bearer mat_hush",
        "TOKEN=xoxb-1-hush",
        "secrets/mct_hushAAAAAAAAAAAAAAAAAAAAAAAAAA_1a2B3c",
        "discord.com/api/webhooks/1/hush",
        "hushAb3dEf6hIj9lMn2pQr5tUv8xYz1B",
    ],
)
def test_a_pasted_token_is_never_printed(mistakes, form, token):
    (told,) = mistakes(with_key(f'{{ {form} = "{token}" }}'))
    assert f"{form} takes the name of" in told and "hush" not in told


def test_a_name_that_only_looks_like_a_token_still_works(read, tmp_path, monkeypatch):
    monkeypatch.setenv("mat_token", "hush")
    (tmp_path / "mat_token").write_text("hush", encoding="utf-8")
    for form in ("env", "file"):
        assert read(with_key(f'{{ {form} = "mat_token" }}')).sources["team"].key() == "hush"
    for absent in ("mat_token.txt", "secrets/mat_bot", "format_key"):
        with pytest.raises(FixNeeded, match=absent):
            read(with_key(f'{{ file = "{absent}" }}')).sources["team"].key()
