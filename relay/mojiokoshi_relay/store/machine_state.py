"""What this machine remembers of a PostgreSQL store, outside the database."""

import contextlib
import os
from pathlib import Path

from mojiokoshi_relay.model.transcript import key_of


def file_for(kind: str, *names: object) -> Path:
    """Gives the state file of the store that `names` identify. The file's name hides them."""
    given = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA")
    folder = Path(given or os.path.expanduser("~/.local/state"), "moji-relay")
    return folder / f"{key_of(*names):016x}.{kind}"


def touch(file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)


def read_count(file: Path) -> int:
    """Gives this machine's count, or 0. A power cut may have left the file empty or zeroed."""
    with contextlib.suppress(OSError, ValueError):
        return int(file.read_bytes())
    return 0


def write_count(file: Path, count: int) -> None:
    touch(file)
    # The file is not emptied first, so a process that is killed here leaves a count.
    with file.open("r+b", buffering=0) as opened:
        opened.write(b"%20d\n" % count)
