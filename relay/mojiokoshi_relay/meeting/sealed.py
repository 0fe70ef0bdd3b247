"""Keeps a replacement at work without keeping its words, which an erased line may have held. Pure.

An entry is stored under a digest of its old word, and masked with a key made of that word. So
only a text that has the word again can open it.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from operator import xor

from mojiokoshi_relay.meeting.replacements import Vocabulary
from mojiokoshi_relay.model.transcript import SealedEntry
from mojiokoshi_relay.util.text import folded

_DIGEST_BYTES = 16


def sealed(session: int, old: str, new: str) -> tuple[str, SealedEntry]:
    """Seals a replacement. Gives its digest, and what is stored under that digest."""
    word = folded(old)
    masked = _masked(session, word, json.dumps([old, new]).encode())
    return _digest(session, word), (len(word), masked.hex())


def opened(
    session: int, entries: Mapping[str, SealedEntry], text: str
) -> Iterator[tuple[str, str, str]]:
    """Gives the digest, the old word and the new word of each entry that matches in `text`."""
    whole = folded(text)
    for length in sorted({length for length, _ in entries.values()}):
        for word in dict.fromkeys(whole[at : at + length] for at in range(len(whole) - length + 1)):
            if entry := entries.get(digest := _digest(session, word)):
                old, new = json.loads(_masked(session, word, bytes.fromhex(entry[1])))
                if any(Vocabulary({old: new}).matches(text)):
                    yield digest, old, new


def _digest(session: int, word: str) -> str:
    return _key(session, word, _DIGEST_BYTES).hex()


def _masked(session: int, word: str, data: bytes) -> bytes:
    """Masks `data` with a key made of the word. Masking twice gives `data` back."""
    return bytes(map(xor, data, _key(session, word, _DIGEST_BYTES + len(data))[_DIGEST_BYTES:]))


def _key(session: int, word: str, size: int) -> bytes:
    return hashlib.shake_256(f"{session}\0{word}".encode()).digest(size)
