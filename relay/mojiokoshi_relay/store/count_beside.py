"""Keeps the count that reveals a restore beside a SQLite store, in a form that no copy keeps.

The count is in the name of an empty file, so an older folder that is copied over this one leaves it
in place. The name also says which file bears it, so a copy of that file does not count.
"""

import contextlib
import ctypes
import os
import re
import struct
import sys
from pathlib import Path

_NAME = re.compile(r"([0-9]+)-([0-9]+)-([0-9]+)")
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80
# Python does not give a file's birth time on Linux, and nor does an old C library.
_statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None


def folder_of(store: Path) -> Path:
    store = store.resolve()
    return store.with_name(f".{store.name}.count")


def read(folder: Path) -> int | None:
    """Gives the count, or None if there is no count or only a copy of one."""
    own = _own(folder)
    return own[0] if own else None


def create(folder: Path, store: Path, count: int) -> None:
    """Creates the count's file, and removes the earlier count and every copy of a count."""
    folder.mkdir(mode=0o700, exist_ok=True)
    # The file is made while the copies still exist, so it cannot be given a copy's inode.
    (new := folder / "new").unlink(missing_ok=True)
    new.touch(mode=0o600)
    if sys.platform != "win32" and os.geteuid() == 0:
        # The file gets the store's owner, as journals do, so root cannot shut the relay out.
        owner = store.stat()
        for each in (folder, new):
            os.chown(each, owner.st_uid, owner.st_gid)
    copies = [folder / name for name in os.listdir(folder) if _NAME.fullmatch(name)]
    new.rename(folder / "{}-{}-{}".format(count, *_identity(new)))
    for each in copies:
        each.unlink(missing_ok=True)


def raise_to(folder: Path, count: int) -> None:
    while (own := _own(folder)) and own[0] < count:
        # Another process may rename it first.
        with contextlib.suppress(FileNotFoundError):
            own[1].rename(folder / f"{count}-{own[1].name.partition('-')[2]}")
            return


def _own(folder: Path) -> tuple[int, Path] | None:
    while folder.is_dir():
        # Another process may rename the file while it is looked at.
        with contextlib.suppress(FileNotFoundError):
            names = filter(None, map(_NAME.fullmatch, os.listdir(folder)))
            own = (x for x in names if _is_same(folder / x[0], int(x[2]), int(x[3])))
            return max(((int(name[1]), folder / name[0]) for name in own), default=None)
    return None


def _is_same(file: Path, inode: int, born: int) -> bool:
    own_inode, own_born = _identity(file)
    # Linux gives a deleted file's inode to the next, and some mounts renumber theirs.
    return born == own_born if born and own_born else inode == own_inode


def _identity(file: Path) -> tuple[int, int]:
    """Gives a file's inode, and its birth time or 0. Renaming, `chown` and `chmod` keep both."""
    born, found = 0, ctypes.create_string_buffer(_STATX_SIZE)
    if _statx and _statx(_AT_FDCWD, bytes(file), 0, _STATX_BTIME, found) == 0:
        seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
        if struct.unpack_from("I", found)[0] & _STATX_BTIME:
            born = max(0, seconds * 10**9 + nanoseconds)
    return file.lstat().st_ino, born
