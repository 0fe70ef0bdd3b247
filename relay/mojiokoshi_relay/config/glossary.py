"""A source's `glossary` and `mark_words`, checked as they are read."""

from collections.abc import Mapping

from mojiokoshi_relay.model.transcript import MARKS
from mojiokoshi_relay.util.text import caseless, clean, one_line
from mojiokoshi_relay.util.translation import Text

MOST_ENTRIES, LONGEST_WORD = 10_000, 200


def parse_glossary(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise ValueError(Text('write it as a table of lines like "heard" = "meant"'))
    _check_count(len(given))
    seen: dict[str, str] = {}
    for old, new in given.items():
        if not isinstance(new, str):
            raise ValueError(
                Text('put both sides of {word} in quotes, like "heard" = "meant"', word=_word(old))
            )
        _note(seen, old)
    return {_word(old): new and _word(new) for old, new in given.items()}


def parse_mark_words(given: object) -> dict[str, str]:
    """Checks `mark_words`, and gives the mark for each word."""
    if not (isinstance(given, Mapping) and given.keys() <= set(MARKS)):
        raise ValueError(Text('give words to agenda, decision or action, like action = ["TODO"]'))
    seen: dict[str, str] = {}
    marks: dict[str, str] = {}
    for mark, words in given.items():
        for word in words if isinstance(words, list) else [words]:
            if not isinstance(word, str):
                raise ValueError(Text("put each word of {mark} in quotes", mark=mark))
            if marks.get(seen.get(caseless(_word(word)), "")) != mark:
                _note(seen, word)
                marks[_word(word)] = mark
    _check_count(len(marks))
    return marks


def _check_count(count: int) -> None:
    if count > MOST_ENTRIES:
        raise ValueError(
            Text("it has {count:,} entries; keep {most:,} at most", count=count, most=MOST_ENTRIES)
        )


def _word(given: str) -> str:
    if len(given) > LONGEST_WORD:
        raise ValueError(
            Text("an entry is over {most} characters long; shorten it", most=LONGEST_WORD)
        )
    if not (word := one_line(clean(given))):
        raise ValueError(Text("an entry is blank; remove it"))
    return word


def _note(seen: dict[str, str], given: str) -> None:
    # Signs that only look alike may each have an entry, since nobody could see such a mistake.
    if (key := caseless(word := _word(given))) in seen:
        raise ValueError(
            Text(
                '"{first}" and "{second}" are the same once width and case are ignored; keep one',
                first=seen[key],
                second=word,
            )
        )
    seen[key] = word
