"""Words for people: written in English where they arise, and translated where they are shown."""

import gettext
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeGuard

Language = Literal["ja", "en"]
DEFAULT_LANGUAGE: Language = "ja"

LOCALES = Path(__file__).with_name("locale")


class Text(str):
    """An English string that remembers its template and values, so that it can be translated.

    Logs and JSON keep the English. `template` is the catalogue's key, with a {name} for each value.
    A value may be a `Text` too. Joining or slicing gives plain English, so make a longer text as
    another `Text`.
    """

    template: str
    values: Mapping[str, object]

    def __new__(cls, template: str, /, **values: object) -> Self:
        # An error stands for its text, which may be a `Text`.
        values = {k: str(v) if isinstance(v, BaseException) else v for k, v in values.items()}
        text = super().__new__(cls, template.format_map(values))
        text.template, text.values = template, values
        return text

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.template,), dict(self.values)

    def __str__(self) -> str:
        # So that `str(error)` can still be translated.
        return self

    def translated(self, language: str) -> str:
        """Gives the text in "ja" or "en". A template that the catalogue lacks stays as it is."""
        values = {
            name: value.translated(language) if isinstance(value, Text) else value
            for name, value in self.values.items()
        }
        return template_in(self.template, language).format_map(values)


def translated(text: object, language: str) -> str:
    """Translates a `Text`. Plain text, such as a name or another package's error, is unchanged."""
    plain = str(text)
    return plain.translated(language) if isinstance(plain, Text) else plain


def untranslated(template: str) -> str:
    """Marks a template for the catalogue, when imported as `_`. Its values come later."""
    return template


def is_ours(text: object) -> TypeGuard[Text]:
    """Tells whether `text` is the relay's own `Text`, and not plain or a third party's."""
    if not isinstance(text, Text):
        return False
    # Every sentence of ours is translated. A template that only joins others has no words.
    has_words = re.search(r"\w", re.sub(r"\{.*?\}", "", text.template))
    return not has_words or template_in(text.template, "ja") != text.template


def joined(separator: str, texts: Iterable[object]) -> Text:
    """Joins texts like `separator.join`, but keeps each part and the separator translatable."""
    values = {f"part{number}": text for number, text in enumerate(texts)}
    template = "{separator}".join(f"{{{name}}}" for name in values)
    return Text(template, separator=separator, **values)


def listed(texts: Iterable[object]) -> Text:
    return joined(Text(", "), texts)


def clauses(texts: Iterable[object]) -> Text:
    """Joins clauses, such as a cause and its fix, with semicolons."""
    return joined(Text("; "), texts)


def to_stored(text: object) -> Any:
    """Gives a form of the text for JSON, which keeps a `Text`'s template and values."""
    if isinstance(text, Text):
        return [text.template, {name: to_stored(value) for name, value in text.values.items()}]
    return text if isinstance(text, int | float) else str(text)


def from_stored(stored: Any) -> Any:
    """Reverses `to_stored`. Plain text, as an older release stored it, stays as it is."""
    if not isinstance(stored, list):
        return stored
    template, values = stored
    return Text(template, **{name: from_stored(value) for name, value in values.items()})


def template_in(template: str, language: str) -> str:
    # The empty key holds the catalogue's own header.
    return template and _catalogue(language).gettext(template)


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    return gettext.translation("messages", LOCALES, [language], fallback=True)
