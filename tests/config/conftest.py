import os

import pytest

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.util.translation import translated


@pytest.fixture
def read(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("MOJI_RELAY_"):
            monkeypatch.delenv(name)

    def read(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_bytes(text.encode(encoding))
        return load(tmp_path / "config.toml")

    return read


@pytest.fixture
def mistakes(read):
    def mistakes(text, encoding="utf-8", language="en"):
        with pytest.raises(ConfigError) as raised:
            read(text, encoding)
        return translated(raised.value, language).splitlines()

    return mistakes
