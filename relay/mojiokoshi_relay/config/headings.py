"""Looks over a config's text before TOML reads it: its limits, and its [headings]."""

import tomllib
from collections.abc import Iterator

import regex

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.util.translation import Text

# The TOML reader recurses into brackets, and needs memory by the square of a key's parts.
MOST_DEPTH = 16
MOST_KEY_PARTS = 16
MOST_ENTRIES = 100_000
MOST_WORD_CHARACTERS = 500

Heading = tuple[str, ...]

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


def outline(text: str, file: object) -> list[str]:
    """The headings as written. Raises `ConfigError` past a limit."""
    headings = []
    depth = dots = entries = opened = 0
    in_value = False
    for token in TOKEN.finditer(text):
        sign = (token["sign"] or " ")[0]
        if sign in "[{":
            opened = opened if depth else token.start()
            depth += 1
        elif sign in "]}":
            if depth == 1 and not in_value:
                headings.append(text[opened : token.end()])
            depth = max(0, depth - 1)
        elif sign in "=\n" and not depth:
            in_value = sign == "="
        if sign != " ":
            dots = dots + 1 if sign == "." else 0
            entries += sign in "[{.,="
        if excess := _excess(depth, dots + 1, entries, len(token["word"] or "")):
            line = text.count("\n", 0, token.start()) + 1
            raise ConfigError(
                Text(
                    "{file}: {excess} (at line {line}); see config.example.toml",
                    file=file,
                    excess=excess,
                    line=line,
                )
            )
    return headings


def paths(headings: list[str]) -> Iterator[Heading]:
    """The keys in each heading of a text that TOML has read."""
    for heading in headings:
        path, table = [], tomllib.loads(heading)
        while isinstance(table, dict) and table:
            key, table = table.popitem()
            path.append(key)
        yield tuple(path)


def _excess(depth: int, parts: int, entries: int, word: int) -> str | None:
    if depth > MOST_DEPTH:
        return Text("brackets are nested more than {most} deep", most=MOST_DEPTH)
    if parts > MOST_KEY_PARTS:
        return Text("a key has more than {most} dotted parts", most=MOST_KEY_PARTS)
    if entries > MOST_ENTRIES:
        return Text("there are more than {most:,} keys, tables and list items", most=MOST_ENTRIES)
    if word > MOST_WORD_CHARACTERS:
        return Text("a key or a number is over {most} characters", most=MOST_WORD_CHARACTERS)
    return None
