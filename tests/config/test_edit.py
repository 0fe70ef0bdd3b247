"""Saving a change to the config's file."""

import errno
import stat
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from mojiokoshi_relay.adapter import Secret
from mojiokoshi_relay.config.edit import is_read_only_file, save_edit, snapshot
from mojiokoshi_relay.config.load import load
from mojiokoshi_relay.util.errors import FixNeeded, UsageError

TEXT = '# ours\nlanguage = "ja"\n\n[sources.team]\n\n[destinations.out]\nadapter = "console"\n'


@pytest.fixture
def file(tmp_path, read):
    read(TEXT)
    return tmp_path / "config.toml"


def english(document):
    document["language"] = "en"


def keyed(key, name="team"):
    return lambda document: document["sources"][name].update(api_key=Secret(key))


def untouched(file, text=TEXT):
    return list(file.parent.iterdir()) == [file] and file.read_text(encoding="utf-8") == text


def test_notepads_file_keeps_its_mark_its_line_ends_its_mode_and_its_link(file):
    real = file.parent / "kept/real.toml"
    real.parent.mkdir()
    real.write_bytes(data := TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    real.chmod(0o640)
    file.unlink()
    file.symlink_to(real)
    save_edit(file, english, snapshot(file).version)
    assert real.read_bytes() == data.replace(b'"ja"', b'"en"')
    assert file.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    save_edit(file, keyed("mjk_live_1"))
    assert load(file).sources["team"].key() == "mjk_live_1"
    assert list(real.parent.iterdir()) == [real]


def test_a_change_made_since_the_screen_was_opened_is_not_overwritten(file):
    version = snapshot(file).version
    file.write_text(theirs := f"{TEXT}# theirs\n", encoding="utf-8")
    with pytest.raises(UsageError, match="changed elsewhere"):
        save_edit(file, english, version)
    assert untouched(file, theirs)


def test_nor_is_one_made_during_the_save(file):
    def racing(document):
        keyed("mjk_live_1")(document)
        file.write_text(f"{TEXT}# theirs\n", encoding="utf-8")

    with pytest.raises(UsageError, match="changed elsewhere"):
        save_edit(file, racing)
    assert untouched(file, f"{TEXT}# theirs\n")


def test_an_unsound_result_leaves_nothing(file):
    def unsound(document):
        keyed("mjk_live_1")(document)
        document["retention_days"] = -1

    with pytest.raises(UsageError, match="retention_days"):
        save_edit(file, unsound)
    assert untouched(file)


@pytest.mark.parametrize(("code", "says"), [(errno.ENOSPC, "no space"), (errno.EACCES, "cannot")])
def test_a_failed_write_leaves_nothing(file, code, says):
    with (
        mock.patch.object(Path, "replace", side_effect=OSError(code, "why")),
        pytest.raises(FixNeeded, match=says),
    ):
        save_edit(file, keyed("mjk_live_1"))
    assert untouched(file)


def test_a_read_only_file_is_refused(file):
    assert not is_read_only_file(file)
    file.chmod(0o444)
    with pytest.raises(UsageError, match="read-only"):
        save_edit(file, english)
    assert is_read_only_file(file) and untouched(file)


def test_a_secret_gets_a_private_file_whatever_its_table_is_called(file):
    file.write_text(TEXT.replace("team", '"../チーム"'), encoding="utf-8")
    save_edit(file, keyed(" mjk_live_1\n", "../チーム"))
    (kept,) = (file.parent / "secrets").iterdir()
    assert kept.read_text(encoding="utf-8") == "mjk_live_1"
    assert [stat.S_IMODE(each.stat().st_mode) for each in (kept, kept.parent)] == [0o600, 0o700]
    assert b"mjk_live" not in file.read_bytes()


def test_only_a_secret_file_of_ours_that_nothing_names_is_given_up(file):
    file.write_text(TEXT.replace("team]", 'team]\napi_key.file = "mine.txt"'), encoding="utf-8")
    assert save_edit(file, keyed("mjk_live_1")) == []
    assert save_edit(file, keyed("mjk_live_2")) == [file.parent / "secrets/team-api_key.txt"]
    file.with_name("copy.toml").write_bytes(file.read_bytes())
    assert save_edit(file, keyed("mjk_live_3")) == []


def test_a_word_that_is_also_a_key_can_join_a_glossary_under_a_heading(file):
    file.write_text(f'{TEXT}[sources.team.glossary]\na = "b"\n', encoding="utf-8")
    save_edit(file, lambda document: document["sources"]["team"]["glossary"].update(store="ストア"))
    assert load(file).sources["team"].glossary == {"a": "b", "store": "ストア"}


def test_a_first_config_is_saved_whatever_is_wrong_with_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MOJI_RELAY_TIMEZONE", "JST")
    answers = {"destinations": {"out": {"adapter": "console"}}}
    save_edit(new := tmp_path / "new.toml", lambda empty: empty.update(answers), is_first=True)
    assert tomllib.loads(new.read_text("utf-8")) == answers
