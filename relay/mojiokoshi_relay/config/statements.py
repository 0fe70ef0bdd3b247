"""A config's text as a list of statements, which give the same text when they are joined."""

import tomllib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import regex

Keys = tuple[str, ...]
Heading = Keys

TOKEN = regex.compile(
    r"""
      "{3} (?: [^"\\]++ | \\. | "(?!"") )*+ "{0,5}
    | '{3} (?: [^']++ | '(?!'') )*+ '{0,5}
    | " (?: [^"\\\n]++ | \\[^\n] )*+ "?
    | ' [^'\n]*+ '?
    | \# [^\n]*+
    | (?P<word> [A-Za-z0-9_-]++ )
    | (?P<sign> [\[\]{}.,=] | \n++ )
    """,
    regex.VERBOSE | regex.DOTALL,
)


class Statement(NamedTuple):
    """A [heading], a key with its value, or a line with no more than a comment."""

    kind: Literal["heading", "pair", "comment", "blank"]
    table: Keys
    """The keys of the heading that the statement stands under, or that it is."""
    path: Keys
    """The statement's keys from the top of the config. A comment or a blank line has none."""
    start: str
    """The text before a pair's value, or the whole line of any other statement."""
    value: str = ""
    end: str = ""

    @property
    def text(self) -> str:
        return self.start + self.value + self.end


def statements(text: str) -> Iterator[Statement]:
    """Splits `text`, which must be sound TOML that ends with a line break, into statements."""
    table: Keys = ()
    for start, equals, comment, end in _spans(text):
        line = text[start:end]
        if equals is not None:
            value = text[equals + 1 : comment].strip(" \t\r\n")
            at = text.index(value, equals + 1)
            path = table + _keys(f"{text[start:equals]}= 0")
            yield Statement("pair", table, path, text[start:at], value, text[at + len(value) : end])
        elif line.lstrip().startswith("["):
            table = _keys(line)
            yield Statement("heading", table, table, line)
        else:
            yield Statement("comment" if line.strip() else "blank", table, (), line)


def headings(text: str) -> Iterator[Heading]:
    """Gives the keys in each [heading] of a text that TOML has read."""
    for start, equals, _, end in _spans(text := f"{text}\n"):
        if equals is None and (line := text[start:end]).lstrip().startswith("["):
            yield _keys(line)


def _spans(text: str) -> Iterator[tuple[int, int | None, int, int]]:
    """Gives where each statement starts, has its =, has its comment or line break, and ends."""
    start = depth = 0
    equals = comment = None
    for token in TOKEN.finditer(text):
        sign = token[0][0]
        depth += (sign in "[{") - (sign in "]}")
        if depth:
            continue
        if sign == "=":
            equals = token.start()
        elif sign == "#":
            comment = token.start()
        elif sign == "\n":
            for at in range(*token.span()):
                yield start, equals, comment or at, at + 1
                start, equals, comment = at + 1, None, None


def _keys(statement: str) -> Keys:
    keys = []
    inner: Any = tomllib.loads(statement)
    while isinstance(inner, dict) and inner:
        key, inner = inner.popitem()
        keys.append(key)
    return tuple(keys)
