"""Whether a file can be written. Only a write tells of room, since quotas do not show as use."""

import errno
import os
import tempfile
from pathlib import Path

from mojiokoshi_relay.util.system_words import system_words

# Enough for a new store and its journal.
_LEAST_BYTES = 2**19
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_lack_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _NO_ROOM


def shortage(file: Path) -> str | None:
    """The system's words, if there is no room to write beside `file`."""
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
    """The closest of its parents that exists."""
    return next(filter(os.path.exists, Path(os.path.realpath(file)).parents), file)


def can_write(file: Path) -> bool:
    """Whether the file could be made or changed, found out without making it."""
    if os.path.exists(file):
        return file.is_file() and os.access(file, os.W_OK)
    folder = nearest_folder(file)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)
