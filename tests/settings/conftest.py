import os
import tomllib
from importlib.metadata import EntryPoint
from unittest import mock

import pytest

from mojiokoshi_relay.config.adapters import installed_adapters
from mojiokoshi_relay.config.edit import save_edit
from mojiokoshi_relay.config.load import load

CONSOLE = '[destinations.out]\nadapter = "console"\n'


class File:
    """A config that is changed as the page would change it, with no relay to reload."""

    def __init__(self, path):
        self.path = path
        self.write(CONSOLE)

    def write(self, text):
        self.path.write_text(text, encoding="utf-8")

    def change(self, *changes):
        for change in changes:
            save_edit(self.path, change)
        return load(self.path)

    @property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def document(self):
        return tomllib.loads(self.text)


@pytest.fixture
def file(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("MOJI_RELAY_"):
            monkeypatch.delenv(name)
    return File(tmp_path / "config.toml")


@pytest.fixture
def strangers():
    entries = {
        name.lower(): EntryPoint(name.lower(), f"tests.settings.strangers:{name}", "")
        for name in ("Pager", "Folder", "Trusting")
    }
    with mock.patch.dict(installed_adapters(), entries):
        yield
