"""What every test platform offers, so that one test can run against all of them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

# Real transcripts and the platforms' schemas. Tests do without them where the folder is absent.
SHARED = Path(__file__).resolve().parents[3] / "shared"


@dataclass
class Shown:
    """A message as a reader sees it now: edits applied, escapes undone, markup removed."""

    id: str
    text: str
    """A line of speech reads "10:00:00 name: text"."""
    thread: str | None = None
    """The id of the header that it stands under."""
    edits: int = 0
    files: dict[str, bytes] = field(default_factory=dict)


class Room(Protocol):
    """One fresh channel on a platform."""

    def settings(self) -> dict:
        """Its `[destinations.NAME]` table, with `adapter`."""

    async def shown(self) -> list[Shown]:
        """The messages that stand, oldest first, those in threads too."""

    async def pings(self) -> list[str]:
        """Every mention, highlight or link preview that any request so far would have caused."""

    async def moderate(self, message_id: str) -> None:
        """Delete a message as a moderator does."""
