"""What Synapse does not check in a message, and how a reader's app would show it."""

import json
from functools import cache
from html.parser import HTMLParser

from jsonschema import Draft202012Validator

from tests.platforms.base import SHARED


def check(content):
    for part in filter(None, (content, content.get("m.new_content"))):
        assert part.get("m.mentions") == {}, "without empty m.mentions, names in the body ping"
        assert part["msgtype"] in ("m.notice", "m.file")
        assert ("format" in part) == ("formatted_body" in part)
        pieces = {part["msgtype"]: part, **part}
        for name, validator in _validators().items():
            if name in pieces:
                validator.validate(pieces[name])


@cache
def _validators():
    file = SHARED / "platforms" / "data" / "matrix-content.schema.json"
    if not file.exists():
        return {}
    schemas = json.loads(file.read_text(encoding="utf-8"))["$defs"]
    return {name: Draft202012Validator(schema) for name, schema in schemas.items()}


class _Text(HTMLParser):
    text = ""

    def handle_starttag(self, tag, attrs):
        assert tag in ("b", "i", "br") and not attrs, f"unexpected markup: <{tag}>"
        if tag == "br":
            self.text += "\n"

    def handle_data(self, data):
        self.text += data


def visible(content):
    if "formatted_body" not in content:
        return content["body"]
    parser = _Text()
    parser.feed(content["formatted_body"])
    parser.close()
    assert parser.text == content["body"], "apps with and without HTML would show different text"
    return parser.text
