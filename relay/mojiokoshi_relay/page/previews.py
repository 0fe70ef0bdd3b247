"""What a form shows of a change before it makes it."""

import hashlib
from collections.abc import Iterable
from itertools import takewhile

from mojiokoshi_relay.util.text import graphemes


def preview_token(*shown: object) -> str:
    """The button under a preview sends it back, and so agrees only to what was shown."""
    return hashlib.sha256(ascii(shown).encode()).hexdigest()


def difference(before: str, after: str) -> tuple[str, str, str, str]:
    """The start that both have, what goes, what comes in its place, and the end that both have."""
    old, new = graphemes(before), graphemes(after)
    start = _shared(old, new)
    end = _shared(reversed(old[start:]), reversed(new[start:]))
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    return "".join(old[:start]), "".join(gone), "".join(come), "".join(old[len(old) - end :])


def _shared(one: Iterable[str], other: Iterable[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))
