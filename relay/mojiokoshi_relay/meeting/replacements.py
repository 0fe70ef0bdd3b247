"""Finds words in a line, whatever their width or case, and replaces them. Pure."""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate
from operator import add

import regex

from mojiokoshi_relay.model.transcript import Patch
from mojiokoshi_relay.util.text import clean, folded, graphemes

# An apostrophe joins a word, as in don't and O'Brien, unless an ending such as 's follows it.
_INSIDE_A_WORD = regex.compile(
    r"(?<=L'?)L|(?<=L)'(?!(?:s|d|m|ll|re|ve)(?!L))L".replace("L", r"[\p{Latin}0-9]")
)
# Comparing two texts can take cubic time.
_LONGEST_COMPARED = 500
_folded_grapheme = lru_cache(maxsize=4096)(folded)


class Vocabulary:
    """Plain words, each with a value. Searching a line costs the same however many there are."""

    def __init__(self, words: Mapping[str, str | None]) -> None:
        self._values = {folded(word): value for word, value in words.items() if word}
        # Lengths are kept by a word's first two characters: one would leave too many to try.
        lengths: dict[str, set[int]] = {}
        for word in self._values:
            lengths.setdefault(word[:2], set()).add(len(word))
        self._lengths = {opening: tuple(each) for opening, each in lengths.items()}

    def matches(self, text: str) -> Iterator[tuple[int, int, str | None]]:
        """Gives each match's start, end and value: left to right, longest first, no overlaps."""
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
        """Gives the value of the word with which `text` begins, or an empty string."""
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
        """Merges the tables. Where two have the same word, the later table's entry wins."""
        entries = {folded(old): new for table in tables for old, new in table.items()}
        # The new words are matched too, so that a shorter entry cannot change them.
        self._words = Vocabulary({**dict.fromkeys(map(folded, entries.values())), **entries})

    def applied(self, text: str) -> str:
        return self.reversibly_applied(text)[0]

    def reversibly_applied(self, text: str) -> tuple[str, Patch]:
        """Gives `text` with the replacements made, and the patch that turns it back."""
        result, at = "", 0
        steps: list[tuple[int, int, str]] = []
        for start, end, new in self._words.matches(text):
            if new is not None:
                result += text[at:start] + new
                steps.append((len(result) - len(new), len(result), text[start:end]))
                at = end
        if not steps:
            return text, ()
        trimmed = clean(result := result + text[at:])
        lead = max(result.find(trimmed), 0)
        ends = [(len(trimmed), len(trimmed), result[lead + len(trimmed) :]), (0, 0, result[:lead])]
        return trimmed, [*ends, *reversed(steps)]


def patched(text: str, patch: Patch) -> str:
    for start, end, piece in patch:
        text = text[:start] + piece + text[end:]
    return text


def patch_between(before: str, after: str) -> list[tuple[int, int, str]]:
    """Gives the patch that turns `before` into `after`. Long texts are replaced whole."""
    if max(len(before), len(after)) > _LONGEST_COMPARED:
        return [] if before == after else [(0, len(before), after)]
    steps = reversed(SequenceMatcher(None, before, after).get_opcodes())
    return [(a, b, after[c:d]) for kind, a, b, c, d in steps if kind != "equal"]


def changed_alike(text: str, before: str, after: str) -> str | None:
    """Gives `text` with only the edits made that turn `before` into `after`.

    Gives None if `text` differs from `before` in those very words, or is too long to compare.
    """
    if max(map(len, (text, before, after))) > _LONGEST_COMPARED:
        return None
    shared = SequenceMatcher(None, before, text, autojunk=False).get_matching_blocks()[:-1]
    edits = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    for kind, start, end, new_start, new_end in reversed(edits):
        if kind != "equal":
            shifts = [b - a for a, b, size in shared if a <= start and end <= a + size]
            if not shifts:
                return None
            text = patched(text, [(start + shifts[0], end + shifts[0], after[new_start:new_end])])
    return text


def entry_for(word: str, entries: Mapping[str, str]) -> str | None:
    """Gives the replacement that `entries` have for `word`, whatever its width or case."""
    return {folded(old): new for old, new in entries.items()}.get(folded(word))


def _is_whole(text: str, start: int, end: int) -> bool:
    return not any(_INSIDE_A_WORD.match(text, edge) for edge in (start, end))
