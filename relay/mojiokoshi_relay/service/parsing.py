"""Reading untrusted JSON into models, and saying what was wrong without quoting a value."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import from_json

from mojiokoshi_relay.service.errors import ShapeError, about, word
from mojiokoshi_relay.util.translation import Text, listed

ReportUnreadable = Callable[[str], None]
"""Takes a problem that lost at most a part of a message. The text is safe to keep."""

MOST_REPORTS = 20
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(raw: bytes | str, what: str, report: ReportUnreadable) -> Any:
    """Parses JSON. Invalid Unicode becomes U+FFFD, so that it does not cost a whole snapshot."""
    try:
        # By default its cache would keep thousands of short lines of speech.
        return from_json(raw, cache_strings="keys")
    except (ValueError, TypeError):
        pass
    try:
        lenient = json.loads(raw if isinstance(raw, str) else raw.decode("utf-8-sig", "replace"))
        text = _SURROGATE.sub("\ufffd", json.dumps(lenient, ensure_ascii=False))
        value = from_json(text, cache_strings="keys")
    except (ValueError, RecursionError):
        raise ShapeError(about(what, Text("not JSON ({size:,} bytes)", size=len(raw)))) from None
    if "\ufffd" in text:
        report(about(what, Text("a lone surrogate or invalid UTF-8 was replaced with U+FFFD")))
    return value


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, coerce_numbers_to_str=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        if isinstance(given, dict) and None in given.values():
            return {key: value for key, value in given.items() if value is not None}
        return given


def _or_none(given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    try:
        return validate(given)
    except ValidationError:
        assert isinstance(info.context, list)
        info.context.append(to_camel(info.field_name or ""))
        return None


Dispensable = WrapValidator(_or_none)
"""Marks a field that is reported and left out when it is wrong, while the rest is used."""

M = TypeVar("M", bound=Model)


def read(model: type[M], arrived: object, what: str, report: ReportUnreadable) -> M:
    ignored: list[str] = []
    try:
        found = model.model_validate(arrived, context=ignored)
    except ValidationError as error:
        raise ShapeError.of(what, _faults(error), arrived) from None
    if ignored:
        report(
            str(
                ShapeError.of(
                    what, Text("ignored unreadable {fields}", fields=listed(ignored)), arrived
                )
            )
        )
    return found


def read_each(
    model: type[M], entries: Iterable[object] | None, what: str, report: ReportUnreadable
) -> Iterator[M]:
    """Yields the entries that can be read, and reports each of the others."""
    for entry in entries or ():
        try:
            yield read(model, entry, what, report)
        except ShapeError as error:
            report(str(error))


def capped(report: ReportUnreadable) -> ReportUnreadable:
    """Limits `report` for one message, so that a long list of bad entries cannot flood the log."""
    left = MOST_REPORTS

    def limited(problem: str) -> None:
        nonlocal left
        if left:
            left -= 1
            report(problem)

    return limited


def _faults(error: ValidationError) -> str:
    faults = []
    for detail in error.errors(include_url=False, include_input=False):
        place = ".".join(map(word, detail["loc"]))
        if not place:
            faults.append(Text("not an object"))
        elif detail["type"] == "missing":
            faults.append(Text("missing {field}", field=place))
        elif detail["type"] == "string_too_long":
            faults.append(
                Text(
                    "{field} is over {most:,} characters",
                    field=place,
                    most=detail["ctx"]["max_length"],
                )
            )
        else:
            faults.append(Text("unreadable {field}", field=place))
    return listed(faults)
