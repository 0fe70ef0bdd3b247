"""Finds words in a line, whatever their width or case, and replaces them. Pure."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate
from operator import add

import regex

from mojiokoshi_relay.util.text import clean, folded, graphemes

_LATIN = regex.compile(r"[\p{Latin}0-9]")
_folded_grapheme = lru_cache(maxsize=4096)(folded)


class Vocabulary:
    """Plain words, each with a value. Its size does not change what a line costs."""

    def __init__(self, words: Mapping[str, str | None]) -> None:
        self._values = {folded(word): value for word, value in words.items() if word}
        # By a word's first two characters: one alone would leave many lengths to try everywhere.
        lengths: dict[str, set[int]] = {}
        for word in self._values:
            lengths.setdefault(word[:2], set()).add(len(word))
        self._lengths = {opening: tuple(each) for opening, each in lengths.items()}

    def matches(self, text: str) -> Iterator[tuple[int, int, str | None]]:
        """The start, end and value of each: left to right, longest first, none overlapping."""
        if not (self._values and (found := self._occurrences(whole := folded(text)))):
            return
        # Folding changes lengths, so a match must begin and end between graphemes.
        pieces = graphemes(text)
        folds = pieces if whole == text else list(map(_folded_grapheme, pieces))
        if (joined := "".join(folds)) != whole:
            whole, found = joined, self._occurrences(joined)
        ends = (accumulate(map(len, each), initial=0) for each in (folds, pieces))
        places, free_from = dict(zip(*ends, strict=True)), 0
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if (
                start >= free_from
                and {start, end} <= places.keys()
                and _is_whole(whole, start, end)
            ):
                yield places[start], places[end], self._values[whole[start:end]]
                free_from = end

    def opening(self, text: str) -> str:
        """The value of the word with which `text` begins."""
        start, _, value = next(self.matches(text), (0, 0, ""))
        return value if value and not start else ""

    def _occurrences(self, text: str) -> list[tuple[int, int]]:
        return [
            (start, start + length)
            for openings in (text, map(add, text, text[1:]))
            for start, lengths in enumerate(map(self._lengths.get, openings))
            if lengths
            for length in lengths
            if text[start : start + length] in self._values
        ]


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
