"""What a form shows of a change before it makes it."""

import hashlib
from collections.abc import Iterable
from itertools import takewhile

from mojiokoshi_relay.util.text import graphemes


def preview_token(*shown: object) -> str:
    """Gives a digest of a preview. Its button sends that back, to agree only to what was shown."""
    return hashlib.sha256(ascii(shown).encode()).hexdigest()


def difference(before: str, after: str) -> tuple[str, str, str, str]:
    """Gives two texts' common start, the part removed, the part added, and their common end."""
    old, new = graphemes(before), graphemes(after)
    start = _shared(old, new)
    end = _shared(reversed(old[start:]), reversed(new[start:]))
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    return "".join(old[:start]), "".join(gone), "".join(come), "".join(old[len(old) - end :])


def _shared(one: Iterable[str], other: Iterable[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))
