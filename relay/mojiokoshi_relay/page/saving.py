"""Changing the config while the relay runs. Each module here makes the `Edit`s of one subject."""

import asyncio
from contextlib import suppress

from mojiokoshi_relay.config.edit import (
    Edit,
    Snapshot,
    is_read_only_file,
    save_edit,
    snapshot,
    snapshot_to_change,
)
from mojiokoshi_relay.daemon.reload.current import CurrentConfig
from mojiokoshi_relay.settings import glossary, problems
from mojiokoshi_relay.util.errors import RelayError, explained


def is_read_only(current: CurrentConfig) -> bool:
    """Also while there is no config to change."""
    return not (current.file.exists() and can_be_saved(current))


def can_be_saved(current: CurrentConfig) -> bool:
    return not is_read_only_file(current.file)


async def read(current: CurrentConfig) -> Snapshot:
    return await asyncio.to_thread(snapshot, current.file)


async def read_to_change(current: CurrentConfig, version: str | None) -> Snapshot:
    """Refuses as `save` would, so that nothing is tried out in vain."""
    return await asyncio.to_thread(snapshot_to_change, current.file, version)


async def save(
    current: CurrentConfig,
    edit: Edit,
    version: str | None,
    alone: bool = False,
    is_first: bool = False,
) -> list[str]:
    """Saves and reloads. Gives the keys that wait for a restart."""
    unused = await asyncio.to_thread(save_edit, current.file, edit, version, is_first)
    needs_restart = await put_in_force(current, alone)
    for secret in unused:
        with suppress(OSError):
            secret.unlink()
    return needs_restart


async def put_in_force(current: CurrentConfig, alone: bool = False) -> list[str]:
    """After a save. Gives the keys that wait for a restart. If `alone`, files may differ."""
    try:
        return list((await current.reload(must_agree=not alone)).needs_restart)
    except RelayError as error:
        raise problems.NOT_TAKEN_UP.mistake(why=explained(error)) from None


async def meaning_in_glossary(
    current: CurrentConfig, source: str, word: str
) -> tuple[str | None, str]:
    """With the file's version, under which a save cannot cover another's."""
    if not current.file.exists():
        raise problems.NOT_SET_UP.mistake()
    seen = await read_to_change(current, None)
    known = await asyncio.to_thread(glossary.meanings, seen.document, source, [word])
    return known.get(word), seen.version


async def set_in_glossary(
    current: CurrentConfig, source: str, word: str, meaning: str | None, version: str
) -> None:
    """Without a `meaning`, the word's entry is removed."""
    if meaning is None:
        await save(current, glossary.remove_from_glossary(source, word), version)
    else:
        await save(current, glossary.add_to_glossary(source, {word: meaning}), version)
