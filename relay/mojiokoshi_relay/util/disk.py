"""Writes a file whole or not at all, and finds out whether one can be written."""

import errno
import os
import secrets
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mojiokoshi_relay.util.errors import Problem
from mojiokoshi_relay.util.system_words import system_words

# Enough for a new store and its journal.
_LEAST_BYTES = 2**19
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STALE_MOUNT = Problem(
    "{file} is mounted by itself and has since been replaced outside, so this change would be lost",
    "restart the container, and make the change again",
)


def is_lack_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _NO_ROOM


def why_no_room(file: Path) -> str | None:
    """Gives the system's error text if there is no room to write beside `file`, or else None."""
    # Only a write shows whether there is room, since free space does not reflect quotas.
    try:
        with tempfile.TemporaryFile(dir=nearest_folder(file)) as probe:
            # Random, since a file system may compress zeros away.
            probe.write(os.urandom(_LEAST_BYTES))
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        return system_words(error) if is_lack_of_room(error) else None
    return None


def nearest_folder(file: Path) -> Path:
    """Gives the closest parent folder of `file` that exists."""
    return next(filter(os.path.exists, Path(os.path.realpath(file)).parents), file)


def can_write(file: Path) -> bool:
    """Tells whether the file could be made or changed, without making it."""
    if os.path.exists(file):
        return file.is_file() and os.access(file, os.W_OK)
    folder = nearest_folder(file)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def write_whole(file: Path, data: bytes, last_check: Callable[[], None] = lambda: None) -> None:
    """Replaces the file with `data`. The file stays as it was if the write or `last_check` fails.

    A file that is mounted by itself cannot be replaced, nor can one in a read-only folder. Those
    are written in place.
    """
    try:
        earlier = file.stat()
    except FileNotFoundError:
        earlier = None
    if earlier and (not stat.S_ISREG(earlier.st_mode) or _names_descriptor(file)):
        # A device, a pipe or a shell's redirection is not ours to replace.
        with file.open("ab") as stream:
            stream.write(data)
        return
    target = Path(os.path.realpath(file))
    if earlier:
        # Renaming would pass over a file that its owner has made read-only.
        os.close(os.open(target, os.O_WRONLY))
        if not os.access(target.parent, os.W_OK):
            last_check()
            return _write_in_place(target, data)
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    draft.touch(0o600 if earlier else 0o666, exist_ok=False)
    try:
        with draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if earlier:
            _give_rights(draft, earlier)
        last_check()
        try:
            draft.replace(target)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            _write_in_place(target, data)
    finally:
        draft.unlink(missing_ok=True)


def _write_in_place(file: Path, data: bytes) -> None:
    if file.stat().st_nlink == 0:
        raise _STALE_MOUNT.error(file=file)
    earlier = file.read_bytes()
    try:
        _overwrite(file, data)
    except OSError:
        _overwrite(file, earlier)
        raise


def _overwrite(file: Path, data: bytes) -> None:
    # The file is not emptied first, so a full disk still has room for its old content.
    with file.open("r+b") as stream:
        stream.write(data)
        stream.truncate()
        os.fsync(stream.fileno())


def _names_descriptor(file: Path) -> bool:
    """Tells whether the path leads to a file that this process has open, as /dev/stdout does."""
    if os.path.realpath(file.parent) == os.path.realpath("/dev/fd"):
        return True
    return file.is_symlink() and _names_descriptor(file.parent / file.readlink())


def _give_rights(file: Path, earlier: os.stat_result) -> None:
    if hasattr(os, "chown"):
        # Only root may give a file away, but its owner may choose among their own groups.
        for owner in (-1, earlier.st_uid):
            with suppress(PermissionError):
                os.chown(file, owner, earlier.st_gid)
    file.chmod(stat.S_IMODE(earlier.st_mode))
