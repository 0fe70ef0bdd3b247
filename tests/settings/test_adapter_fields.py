"""Whatever a stranger's schema says, the form shows no secret and names no file."""

from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import pytest
from pydantic import (
    AliasChoices,
    Field,
    ImportString,
    PlainValidator,
    SecretStr,
    WithJsonSchema,
    create_model,
)
from pydantic.json_schema import SkipJsonSchema

from mojiokoshi_relay.adapter import AdapterSettings, Secret
from mojiokoshi_relay.settings.adapter_fields import fields_of

AS_TEXT = WithJsonSchema({"type": "string", "format": "uri"})


@pytest.mark.parametrize(
    ("annotation", "kind"),
    [
        (Annotated[Secret, AS_TEXT], "secret"),
        (str | SkipJsonSchema[Secret], "secret"),
        (list[Secret], "other"),
        (Annotated[SecretStr, AS_TEXT], "private"),
        (Annotated[Path, AS_TEXT], "path"),
        (str | dict[str, Path], "path"),
        (list[Path | None], "path"),
        (ImportString, "path"),
        (Annotated[str, PlainValidator(str)], "text"),
        (Annotated[str, Field(json_schema_extra={"format": "hostname"})], "text"),
        (Annotated[int, Field(validation_alias=AliasChoices("a", "x"))], "number"),
        (Annotated[str, Field(json_schema_extra={"odd": object()})], "text"),
        (Literal["a", "b"] | None, "choice"),
        (list[str], "lines"),
        (dict[str, str], "other"),
    ],
)
def test_the_kind_of_a_field(annotation, kind):
    settings = create_model("Settings", __base__=AdapterSettings, x=(annotation, ...))
    assert [each.kind for each in fields_of(SimpleNamespace(Settings=settings))] == [kind]
