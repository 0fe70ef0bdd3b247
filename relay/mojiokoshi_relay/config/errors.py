"""Words a config's mistakes: the place, the cause and the fix, and never a value."""

import re
import tomllib
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from pydantic import ValidationError

from mojiokoshi_relay.util.errors import UsageError
from mojiokoshi_relay.util.text import normalised
from mojiokoshi_relay.util.translation import joined

_PLAIN = {
    "missing": "this key is missing; add it",
    "string_type": "write the value as text, in quotes",
    "string_too_short": "this cannot be empty",
    "bool_type": "write true or false",
    "bool_parsing": "write true or false",
    "float_type": "give a number",
    "float_parsing": "give a number",
    "int_type": "give a whole number",
    "int_parsing": "give a whole number",
    "int_from_float": "give a whole number",
    "dict_type": "write this as a table, in [brackets] on a line of its own",
}
# What is wrong with a line that TOML cannot read, most telling sign first.
_SYNTAX_HINTS = (
    (r"^\s*```", "remove the ``` lines, which are no part of the config"),
    (r"^[^\"'#]*[“”‘’「」＂]", 'use plain quotes ("), not curly or full-width ones'),
    (r"^[^\"'#]*\u3000|[\"'\]}]\s*\u3000", "it has a full-width space; use an ordinary one"),
    (r"^[^\"'#]*\xa0", "it has a no-break space, as pasted from a web page; use an ordinary one"),
    (r"^[^\"'#]*[！-～]|\"\s*[、，]", "it has a full-width sign; type = [ ] , # in half-width"),
    (r"\"[^\"]*\\", "write a Windows path in single quotes, or with / in place of \\"),
    (r"^[^\"'#=]*[^\x00-\x7f]", 'put a Japanese name in quotes, like [destinations."議事録"]'),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true or false in lower case"),
    (r"=\s*[^\"'\s\[{]", 'put the value in quotes, like key = "value"'),
    (r"^[^\"]*\"[^\"]*$", "a closing quote is missing"),
    (r"^\s*\w+\s*:", "write key = value, with = and not :"),
)


class ConfigError(UsageError):
    def __init__(self, *mistakes: str) -> None:
        super().__init__(joined("\n", mistakes))
        self.mistakes = mistakes


def suggestion(given: str, known: Collection[str]) -> str:
    close = get_close_matches(normalised(given).lower().replace("-", "_"), known, n=1)
    if close:
        return f'did you mean "{close[0]}"?'
    return f"choose from: {', '.join(known)}" if known else "there are none"


def invalid_keys(error: ValidationError, place: str, known: Collection[str]) -> Iterator[str]:
    for each in error.errors(include_input=False):
        path = [str(step) if isinstance(step, str) else f"item {step + 1}" for step in each["loc"]]
        if each["type"] == "extra_forbidden":
            text = f"unknown key; {suggestion(path[-1], known)}"
        else:
            text = _PLAIN.get(each["type"]) or each["msg"].removeprefix("Value error, ")
            text = text.replace("Input should be", "it should be")
        yield f"{'.'.join(filter(None, [place, *path]))}: {text}"


def invalid_syntax(error: tomllib.TOMLDecodeError, text: str) -> str:
    if "overwrite" in str(error) or "twice" in str(error):
        return f"{error}: a key or a table stands twice; remove one"
    at = re.search(r"at line (\d+)", str(error))
    line = text.rstrip().split("\n")[-1] if at is None else text.split("\n")[int(at[1]) - 1]
    hints = (hint for sign, hint in _SYNTAX_HINTS if re.search(sign, line[:2000]))
    return f"{error}: {next(hints, 'compare that line with config.example.toml')}"
