"""Shorthands for pointing the Matrix adapter at a room of Synapse."""

import json
import secrets
from contextlib import contextmanager

import pytest

from mojiokoshi_adapters.matrix import MatrixAdapter
from mojiokoshi_relay.adapter import Content, Line, NeedsOperator, Post


def build(room, http, /, store=None, **changes):
    """`store` is a dict in which it keeps its secrets."""

    async def keep(name, value):
        return store.setdefault(name, value)

    settings = room.settings() | changes
    del settings["adapter"]
    adapter = MatrixAdapter(MatrixAdapter.Settings(**settings), http)
    if store is not None:
        adapter.keep_secrets_with(keep)
    return adapter


async def opened(room, http, /, **changes):
    adapter = build(room, http, **changes)
    await adapter.open()
    return adapter


def key():
    return secrets.token_hex(16)


def said(text, speaker="佐藤"):
    return Content(lines=(Line("10:00:00", speaker, text),))


def speech(text, **fields):
    return Post(key(), said(text), **fields)


def header():
    return Post(key(), Content(title="定例", note="進行中"), opens_thread=True)


def transcript(**fields):
    names = dict.fromkeys(["filename", "titled_filename"], "transcript.txt")
    return Post(key(), Content(), **(names | fields))


async def texts(room):
    return [shown.text.removeprefix("10:00:00 佐藤: ") for shown in await room.shown()]


async def history(room):
    """All that a member can still fetch, whether or not an app shows it."""
    return json.dumps(await room.events(), ensure_ascii=False)


@contextmanager
def needs_operator(cause, fix):
    with pytest.raises(NeedsOperator, match=cause) as caught:
        yield
    assert fix in caught.value.fix
