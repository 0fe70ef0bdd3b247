"""Words a config's mistakes: the place, the cause and the fix, and never a value."""

import re
import tomllib
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mojiokoshi_relay.util.errors import UsageError
from mojiokoshi_relay.util.text import normalised
from mojiokoshi_relay.util.translation import Text, joined, listed

_PLAIN = {
    "missing": Text("this key is missing; add it"),
    "string_type": Text("write the value as text, in quotes"),
    "string_too_short": Text("this cannot be empty"),
    "bool_type": Text("write true or false"),
    "bool_parsing": Text("write true or false"),
    "float_type": Text("give a number"),
    "float_parsing": Text("give a number"),
    "int_type": Text("give a whole number"),
    "int_parsing": Text("give a whole number"),
    "int_from_float": Text("give a whole number"),
    "dict_type": Text("write this as a table, in [brackets] on a line of its own"),
    "finite_number": Text("it should be a finite number"),
    "list_type": Text("it should be a valid list"),
}
# The TOML reader's commonest words.
_SYNTAX_FAULTS: dict[str, str] = {
    words: words
    for words in (
        Text("Cannot overwrite a value"),
        Text("Expected '=' after a key in a key/value pair"),
        Text("Expected ']' at the end of a table declaration"),
        Text("Expected newline or end of document after a statement"),
        Text("Illegal character '\\n'"),
        Text("Invalid hex value"),
        Text("Invalid initial character for a key part"),
        Text("Invalid statement"),
        Text("Invalid value"),
        Text("Unclosed array"),
        Text("Unclosed inline table"),
        Text("Unescaped '\\' in a string"),
        Text("Unterminated string"),
    )
}
# Patterns for a line that TOML cannot read, each with its hint. The first that matches is used.
_SYNTAX_HINTS = (
    (r"^\s*```", Text("remove the ``` lines, which are no part of the config")),
    (r"^[^\"'#]*[“”‘’「」＂]", Text('use plain quotes ("), not curly or full-width ones')),
    (r"^[^\"'#]*\u3000|[\"'\]}]\s*\u3000", Text("it has a full-width space; use an ordinary one")),
    (
        r"^[^\"'#]*\xa0",
        Text("it has a no-break space, as pasted from a web page; use an ordinary one"),
    ),
    (
        r"^[^\"'#]*[！-～]|\"\s*[、，]",
        Text("it has a full-width sign; type = [ ] , # in half-width"),
    ),
    (r"\"[^\"]*\\", Text("write a Windows path in single quotes, or with / in place of \\")),
    (
        r"^[^\"'#=]*[^\x00-\x7f]",
        Text('put a Japanese name in quotes, like [destinations."議事録"]'),
    ),
    (r"=\s*(True|False|TRUE|FALSE)\b", Text("write true or false in lower case")),
    (r"=\s*[^\"'\s\[{]", Text('put the value in quotes, like key = "value"')),
    (r"^[^\"]*\"[^\"]*$", Text("a closing quote is missing")),
    (r"^\s*\w+\s*:", Text("write key = value, with = and not :")),
)


class ConfigError(UsageError):
    def __init__(self, *mistakes: str) -> None:
        super().__init__(Text("{mistakes}", mistakes=joined("\n", mistakes)))
        self.mistakes = mistakes


def suggestion(given: str, known: Collection[str]) -> str:
    close = get_close_matches(normalised(given).lower().replace("-", "_"), known, n=1)
    if close:
        return Text('did you mean "{name}"?', name=close[0])
    return Text("choose from: {names}", names=listed(known)) if known else Text("there are none")


def at(place: object, mistake: str) -> Text:
    return Text("{place}: {mistake}", place=place, mistake=mistake)


def unknown_key(key: str, known: Collection[str]) -> Text:
    return Text("unknown key; {hint}", hint=suggestion(key, known))


def invalid_keys(error: ValidationError, place: str, known: Collection[str]) -> Iterator[str]:
    for each in error.errors(include_input=False):
        path = [x if isinstance(x, str) else Text("item {n}", n=x + 1) for x in each["loc"]]
        text = unknown_key(path[-1], known) if each["type"] == "extra_forbidden" else _worded(each)
        yield at(joined(".", filter(None, [place, *path])), text)


def _worded(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    limit = error["msg"].rpartition(" ")[2]
    match kind:
        case "value_error" if "error" in context:
            return str(context["error"])
        case "literal_error" | "enum":
            choices = context["expected"].split(" or ")
            return Text("it should be {choices}", choices=joined(Text(" or "), choices))
        case "greater_than":
            return Text("it should be greater than {limit}", limit=limit)
        case "greater_than_equal":
            return Text("it should be greater than or equal to {limit}", limit=limit)
        case "less_than":
            return Text("it should be less than {limit}", limit=limit)
        case "less_than_equal":
            return Text("it should be less than or equal to {limit}", limit=limit)
    # Only another package's settings get this far.
    return _PLAIN.get(kind) or Text("this value cannot be used ({why})", why=error["msg"])


def invalid_syntax(error: tomllib.TOMLDecodeError, text: str) -> str:
    fault, _, where = str(error).partition(" (at ")
    fault = _SYNTAX_FAULTS.get(fault, fault)
    if found := re.search(r"line (\d+), column (\d+)", where):
        line, column = int(found[1]), found[2]
        written = text.split("\n")[line - 1]
        cause = Text(
            "{fault} (at line {line}, column {column})", fault=fault, line=line, column=column
        )
    else:
        written = text.rstrip().split("\n")[-1]
        cause = Text("{fault} (at end of document)", fault=fault)
    hints = (hint for sign, hint in _SYNTAX_HINTS if re.search(sign, written[:2000]))
    hint = next(hints, Text("compare that line with config.example.toml"))
    if "overwrite" in fault or "twice" in fault:
        hint = Text("a key or a table stands twice; remove one")
    return Text("{cause}: {hint}", cause=cause, hint=hint)
