"""Writes the config: checked first, whole or not at all, and never over another's change."""

import codecs
import copy
import hashlib
import os
import re
import threading
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.limits import check_limits
from mojiokoshi_relay.config.load import MOST_CHARACTERS, load, parse, refuse_quotes
from mojiokoshi_relay.config.misplaced import elsewhere
from mojiokoshi_relay.config.rewrite import rewritten
from mojiokoshi_relay.config.secret_files import all_or_nothing, secret_stem, without_secrets
from mojiokoshi_relay.config.statements import headings
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.disk import can_write, why_no_room, write_whole

Document = dict[str, Any]
Edit = Callable[[Document], object]
"""A function that alters a document in place. It may put in a `Secret`."""

_NEW_FILE = b"# Every key is explained in config.example.toml. Save this file as UTF-8.\n"
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Snapshot:
    """The file as it was at one moment. It may be newer than what the relay runs with."""

    data: bytes = field(repr=False)
    document: Document = field(repr=False)
    config: Config

    @property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def snapshot(file: Path) -> Snapshot:
    """Reads the file's bytes, document and config. Raises `ConfigError` if it is not sound."""
    data = _bytes_of(file)
    config = load(file)
    if _bytes_of(file) != data:
        raise problems.CONFIG_CHANGED.mistake()
    return Snapshot(data, tomllib.loads(data.decode("utf-8-sig")), config)


def snapshot_to_change(file: Path, version: str | None) -> Snapshot:
    """Reads a file for editing. Raises if it is read-only, or not the `version` a person saw."""
    if is_read_only_file(file):
        raise problems.CONFIG_LOCKED.mistake()
    found = snapshot(file)
    if version not in (None, found.version):
        raise problems.CONFIG_CHANGED.mistake()
    return found


def is_read_only_file(file: Path) -> bool:
    target = Path(os.path.realpath(file))
    if not os.path.exists(target):
        return not can_write(target)
    # Root may write to anything, but a file that nobody may write to is meant to stay as it is.
    protected = not target.stat().st_mode & 0o222
    return protected or not can_write(target)


def require_new(file: Path) -> None:
    """Raises unless a first config could be saved there, so that nothing is asked in vain."""
    refuse_quotes(file)
    if os.path.exists(file):
        raise problems.CONFIG_EXISTS.mistake(file=file)
    if not can_write(file):
        raise problems.CONFIG_READ_ONLY.mistake(file=file)
    if words := why_no_room(file):
        raise problems.NO_ROOM.error(subject=file, why=words)


def together(*edits: Edit) -> Edit:
    return lambda document: [edit(document) for edit in edits]


def save_edit(
    file: Path, edit: Edit, version: str | None = None, is_first: bool = False
) -> list[Path]:
    """Saves the edited file or, with `is_first`, a new file made by editing an empty config.

    Gives the secret files that earlier saves made and that are no longer needed. A running relay
    still reads those files, so remove them only after its reload.
    """
    failure = problems.CONFIG_NOT_SAVED if is_first else problems.CONFIG_NOT_CHANGED
    with _one_at_a_time, all_or_nothing(file, failure) as made:
        folder = file.absolute().parent
        if is_first:
            require_new(file)
            folder.mkdir(parents=True, exist_ok=True)
        seen = None if is_first else snapshot_to_change(file, version)
        data, before = (seen.data, seen.document) if seen else (b"", {})
        edit(document := copy.deepcopy(before))
        if (wanted := without_secrets(document, folder, made)) == before:
            return []
        text = _text((data or _NEW_FILE).decode("utf-8-sig"), before, wanted)
        # A first config replaces none that works, and to refuse it would lose every answer.
        if not is_first:
            _check(text, wanted, file)
        mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        write_whole(file, mark + text.encode(), lambda: _require_unchanged(file, data))
    return [folder / name for name in _own_secrets(before) if not _is_named(name, file)]


def _text(text: str, before: Document, wanted: Document) -> str:
    # Under a heading of its own, a word such as "store" would be taken for a misplaced key.
    for heading in list(headings(text)):
        if len(heading) == 3 and heading[0] == "sources":
            _, name, key = heading
            words = wanted.get("sources", {}).get(name, {}).get(key, {})
            if any(map(elsewhere, words.keys() - before["sources"][name][key].keys())):
                without = tomllib.loads(text)
                del without["sources"][name][key]
                text = rewritten(text, without)
    return rewritten(text, wanted)


def _check(text: str, wanted: Document, file: Path) -> None:
    if len(text) > MOST_CHARACTERS:
        raise problems.CONFIG_TOO_LARGE.mistake(most=MOST_CHARACTERS)
    check_limits(text, file)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        document = {}
    if {"sources": {}} | document != {"sources": {}} | wanted:
        raise problems.CONFIG_LAYOUT.mistake(file=file)
    parse(document, file.absolute().parent, headings(text))


def _require_unchanged(file: Path, old: bytes) -> None:
    if _bytes_of(file) != old:
        raise problems.CONFIG_CHANGED.mistake()


def _bytes_of(file: Path) -> bytes:
    """Reads the file, or gives no bytes if it cannot be read. `load` reports the reason."""
    try:
        with file.open("rb") as stream:
            return stream.read(4 * MOST_CHARACTERS + len(codecs.BOM_UTF8))
    except OSError:
        return b""


def _own_secrets(table: Mapping[str, Any], name: str = "") -> Iterator[str]:
    """Gives the secret files that are named as `save_edit` names them. Any other is a person's."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            ours = re.escape(secret_stem(name, key)) + r"(-\d+)?\.txt"
            if re.fullmatch(ours, str(value.get("file"))):
                yield value["file"]
            yield from _own_secrets(value, key)


def _is_named(secret: str, file: Path) -> bool:
    """Tells whether this config, or another beside it, names the secret's file."""
    configs = {file, *file.absolute().parent.glob("*.toml")}
    return any(Path(secret).name.encode() in _bytes_of(each) for each in configs)
