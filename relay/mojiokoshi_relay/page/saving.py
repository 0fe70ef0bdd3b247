"""Reads and saves the config while the relay runs. The `settings` package makes the `Edit`s."""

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
    """Tells whether the config cannot be edited, because it is read-only or does not exist yet."""
    return not (current.file.exists() and can_be_saved(current))


def can_be_saved(current: CurrentConfig) -> bool:
    return not is_read_only_file(current.file)


async def read(current: CurrentConfig) -> Snapshot:
    return await asyncio.to_thread(snapshot, current.file)


async def read_to_change(current: CurrentConfig, version: str | None) -> Snapshot:
    """Reads the config, and refuses as `save` would, so that nothing is tried out in vain."""
    return await asyncio.to_thread(snapshot_to_change, current.file, version)


async def save(
    current: CurrentConfig,
    edit: Edit,
    version: str | None,
    alone: bool = False,
    is_first: bool = False,
) -> list[str]:
    """Saves the edit and reloads the config. Gives the keys that wait for a restart."""
    unused = await asyncio.to_thread(save_edit, current.file, edit, version, is_first)
    needs_restart = await put_in_force(current, alone)
    for secret in unused:
        with suppress(OSError):
            secret.unlink()
    return needs_restart


async def put_in_force(current: CurrentConfig, alone: bool = False) -> list[str]:
    """Reloads the config after a save, and gives the keys that wait for a restart.

    With `alone`, relays that share sources may be left with different configs.
    """
    try:
        return list((await current.reload(must_agree=not alone)).needs_restart)
    except RelayError as error:
        raise problems.NOT_RELOADED.mistake(why=explained(error)) from None


async def meaning_in_glossary(
    current: CurrentConfig, source: str, word: str
) -> tuple[str | None, str]:
    """Gives a word's meaning, and the file's version, so that a save overwrites no other change."""
    if not current.file.exists():
        raise problems.NOT_SET_UP.mistake()
    seen = await read_to_change(current, None)
    known = await asyncio.to_thread(glossary.meanings, seen.document, source, [word])
    return known.get(word), seen.version


async def set_in_glossary(
    current: CurrentConfig, source: str, word: str, meaning: str | None, version: str
) -> None:
    """Saves a word's meaning in the glossary. Without a `meaning`, removes the word's entry."""
    if meaning is None:
        await save(current, glossary.remove_from_glossary(source, word), version)
    else:
        await save(current, glossary.add_to_glossary(source, {word: meaning}), version)
