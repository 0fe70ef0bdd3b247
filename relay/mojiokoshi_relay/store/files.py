"""The files that make up a SQLite store, and what can be wrong with the place where they lie."""

import os.path
from pathlib import Path

from mojiokoshi_relay.store import count_beside
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.disk import can_write, nearest_folder
from mojiokoshi_relay.util.errors import FixNeeded, Problem
from mojiokoshi_relay.util.translation import Text, listed

_SIDE_FILES_READ_ONLY = Problem(
    "cannot write to {file}",
    "give each the same owner and permissions as {store}; delete none, as they are part of it",
)


def lock_file(store: Path) -> Path:
    return Path(f"{store.resolve()}.lock")


def unwritable(store: Path) -> FixNeeded | None:
    """Gives what keeps this user from writing, if anything. SQLite's own error blames the store.

    SQLite gives its journals the store's mode, so they stay read-only after the store is mended.
    """
    if not can_write(store):
        return problems.STORE_READ_ONLY.error(file=store)
    journals = (Path(f"{store.resolve()}-{end}") for end in ("wal", "shm"))
    beside = (*journals, count := count_beside.folder_of(store), lock_file(store))

    def is_usable(path: Path) -> bool:
        return can_write(path / "new" if path == count else path)

    if not (
        os.access(folder := nearest_folder(store), os.W_OK) or all(map(os.path.exists, beside))
    ):
        return problems.STORE_READ_ONLY.error(file=folder)
    # Existence is tested last, since another process removes the journals as it ends.
    if faulty := [each for each in beside if not is_usable(each) and os.path.exists(each)]:
        return _SIDE_FILES_READ_ONLY.error(file=listed(list(map(str, faulty))), store=store.name)
    return None


def mount_warning(store: Path) -> str | None:
    if not os.path.ismount(store):
        return None
    return Text(
        "{file} is mounted by itself, so the newest lines, which lie in files beside it, are lost "
        "with the container; mount its folder instead",
        file=store,
    )
