"""An adapter that keeps each message as a text file in a folder."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import aiohttp

from mojiokoshi_relay.adapter import (
    AdapterSettings,
    Channel,
    Content,
    MessageGone,
    NeedsOperator,
    Post,
    Receipt,
)

_FILE_BYTES = 64_000


class FolderSettings(AdapterSettings):
    path: Path


class FolderAdapter:
    Settings: ClassVar[type[AdapterSettings]] = FolderSettings

    def __init__(self, settings: FolderSettings, http: aiohttp.ClientSession) -> None:
        self._folder = settings.path.expanduser().resolve()

    async def open(self) -> Channel:
        await _on_disk(lambda: self._folder.mkdir(parents=True, exist_ok=True))
        return Channel(address=str(self._folder), name=f"the folder {self._folder}")

    def fullness(self, content: Content) -> float:
        return len(_render(content)) / _FILE_BYTES

    async def post(self, post: Post) -> Receipt:
        # The time comes first, so that the files sort in the order of posting.
        file = self._folder / f"{time.time_ns()}-{post.key}.txt"
        await _on_disk(lambda: file.write_bytes(_render(post.content)))
        return Receipt(ref=file.name)

    async def edit(self, key: str, ref: str, content: Content) -> Receipt:
        def rewrite() -> None:
            file = self._folder / ref
            # Writing would bring back what a person deleted.
            if not file.exists():
                raise MessageGone("the file was deleted")
            file.write_bytes(_render(content))

        await _on_disk(rewrite)
        return Receipt(ref)

    async def delete(self, key: str, ref: str) -> Receipt:
        await _on_disk(lambda: (self._folder / ref).unlink(missing_ok=True))
        return Receipt()


def _render(content: Content) -> bytes:
    lines = [f"{line.time} {line.speaker}: {line.text}" for line in content.lines]
    return "".join(f"{row}\n" for row in (content.title, content.note, *lines) if row).encode()


async def _on_disk(work: Callable[[], object]) -> None:
    try:
        # All destinations share one event loop, which a slow disk must not hold up.
        await asyncio.to_thread(work)
    except OSError as error:
        raise NeedsOperator(
            f"cannot write to the folder ({error.strerror})",
            "set path to a folder that the relay may write to",
        ) from None
