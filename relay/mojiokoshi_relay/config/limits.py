"""Refuses a config that is past a limit, before TOML spends time or memory on it."""

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.statements import TOKEN
from mojiokoshi_relay.util.translation import Text

# The TOML reader recurses into brackets, and needs memory by the square of a key's parts.
MOST_DEPTH = 16
MOST_KEY_PARTS = 16
MOST_ENTRIES = 100_000
MOST_WORD_CHARACTERS = 500


def check_limits(text: str, file: object) -> None:
    """Raises `ConfigError` if the text is past a limit. The TOML reader has none of its own."""
    depth = dots = entries = 0
    for token in TOKEN.finditer(text):
        sign = (token["sign"] or " ")[0]
        depth = max(0, depth + (sign in "[{") - (sign in "]}"))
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
