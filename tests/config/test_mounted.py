"""Saving to a config that is really mounted by itself, as a container's is."""

import errno
import os
import sys
from unittest import mock

import pytest

from mojiokoshi_relay.util.disk import write_whole
from tests.machine import in_a_namespace

TEXT = '# ours\nlanguage = "ja"\n\n[sources.team]\n\n[destinations.out]\nadapter = "console"\n'
_SAVE = """
from pathlib import Path
from mojiokoshi_relay.config.edit import save_edit
from mojiokoshi_relay.util.secret import Secret

file = Path("data/config.toml")
for edit in (
    lambda document: document.update(language="en"),
    lambda document: document["sources"]["team"].update(api_key=Secret("mjk_live_1")),
):
    try:
        save_edit(file, edit)
        print("saved")
    except Exception as error:
        print(error)
"""
_MOUNT = "mount --bind host.toml data/config.toml"


@pytest.fixture
def saving(tmp_path):
    (tmp_path / "host.toml").write_text(TEXT, encoding="utf-8")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/config.toml").touch()
    return lambda script: in_a_namespace(tmp_path, script, sys.executable, "-c", _SAVE)


@pytest.mark.integration
def test_it_is_saved_through_the_mount(saving, tmp_path):
    assert saving(_MOUNT) == ["saved", "saved"]
    text = (tmp_path / "host.toml").read_text(encoding="utf-8")
    assert text.startswith('# ours\nlanguage = "en"\n') and "secrets/team-api_key.txt" in text
    assert sorted(os.listdir(tmp_path / "data")) == ["config.toml", "secrets"]


@pytest.mark.integration
def test_in_a_read_only_folder_only_a_secret_is_refused(saving, tmp_path):
    setting, secret = saving(f"mount --bind -o ro data data; {_MOUNT}")
    assert setting == "saved" and f"the folder {tmp_path / 'data'} is read-only" in secret
    assert (tmp_path / "host.toml").read_text(encoding="utf-8") == TEXT.replace('"ja"', '"en"')


@pytest.mark.integration
def test_a_mount_whose_file_an_editor_has_replaced_is_named(saving, tmp_path):
    said = saving(f"{_MOUNT}; cp host.toml new.toml; mv new.toml host.toml")
    assert ["is mounted by itself and has since been replaced" in x for x in said] == [True, True]
    assert os.listdir(tmp_path / "data") == ["config.toml"]


def test_a_write_in_place_that_fails_leaves_what_was_there(tmp_path):
    (file := tmp_path / "config.toml").write_bytes(b"earlier")
    failing = [None, OSError(errno.ENOSPC, "full"), None]
    with (
        mock.patch.object(type(file), "replace", side_effect=OSError(errno.EBUSY, "mounted")),
        mock.patch.object(os, "fsync", side_effect=failing),
        pytest.raises(OSError, match="full"),
    ):
        write_whole(file, b"later, and longer")
    assert file.read_bytes() == b"earlier" and os.listdir(tmp_path) == ["config.toml"]
