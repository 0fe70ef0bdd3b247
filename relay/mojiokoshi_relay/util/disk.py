"""Whether a disk has room. Only a write tells, since quotas do not show as used space."""

import errno
import os
import tempfile
from pathlib import Path

from mojiokoshi_relay.util.errors import NeedsOperator

# Enough for a new store and its journal.
_LEAST_BYTES = 2**19
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def no_room(subject: object, cause: object) -> NeedsOperator:
    return NeedsOperator(
        f"there is no space left for {subject} ({cause})",
        "free some space on that disk, or raise this user's quota",
    )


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
        return error.strerror if is_lack_of_room(error) else None
    return None


def nearest_folder(file: Path) -> Path:
    """The closest of its parents that exists."""
    return next(filter(os.path.exists, Path(os.path.realpath(file)).parents), file)
