"""Finds words in a line, whatever their width or case, and replaces them. Pure."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

import regex

from mojiokoshi_relay.util.text import clean, folded, graphemes

_LATIN = regex.compile(r"[\p{Latin}0-9]")


class Vocabulary:
    """Plain words, each with a value. Its size does not change what a line costs."""

    def __init__(self, words: Mapping[str, str | None]) -> None:
        self._values = {folded(word): value for word, value in words.items() if word}
        lengths: dict[str, set[int]] = {}
        for word in self._values:
            lengths.setdefault(word[0], set()).add(len(word))
        self._lengths = {first: sorted(each, reverse=True) for first, each in lengths.items()}

    def matches(self, text: str) -> Iterator[tuple[int, int, str | None]]:
        """The start, end and value of each: left to right, longest first, none overlapping."""
        if not (self._values and self._may_match(folded(text))):
            return
        # Folding changes lengths, so a match must begin and end between graphemes.
        pieces = graphemes(text)
        folds = list(map(folded, pieces))
        ends = (accumulate(map(len, each), initial=0) for each in (folds, pieces))
        places = dict(zip(*ends, strict=True))
        whole, free_from = "".join(folds), 0
        for start in places:
            if start < free_from:
                continue
            for length in self._lengths.get(whole[start : start + 1], ()):
                word, end = whole[start : start + length], start + length
                if end in places and word in self._values and _is_whole(whole, start, end):
                    yield places[start], places[end], self._values[word]
                    free_from = end
                    break

    def opening(self, text: str) -> str:
        """The value of the word with which `text` begins."""
        start, _, value = next(self.matches(text), (0, 0, ""))
        return value if value and not start else ""

    def _may_match(self, text: str) -> bool:
        return any(
            text[start : start + length] in self._values
            for start, first in enumerate(text)
            for length in self._lengths.get(first, ())
        )


class Replacements:
    def __init__(self, *tables: Mapping[str, str]) -> None:
        """A later table's entry wins."""
        entries = {folded(old): new for table in tables for old, new in table.items()}
        # What is right already is matched too, and so kept from a shorter entry.
        self._words = Vocabulary({**dict.fromkeys(map(folded, entries.values())), **entries})

    def applied(self, text: str) -> str:
        pieces: list[str] = []
        at = 0
        for start, end, new in self._words.matches(text):
            if new is not None:
                pieces += text[at:start], new
                at = end
        return clean("".join(pieces) + text[at:]) if pieces else text


def _is_whole(text: str, start: int, end: int) -> bool:
    return not any(
        0 < edge < len(text) and _LATIN.match(text[edge - 1]) and _LATIN.match(text[edge])
        for edge in (start, end)
    )
