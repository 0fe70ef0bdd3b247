"""What the page may show of an adapter's settings, and how a form may change them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mojiokoshi_relay.config.errors import ConfigError
from mojiokoshi_relay.config.keys import DestinationKeys
from mojiokoshi_relay.settings import problems, typed
from mojiokoshi_relay.settings.adapter_fields import Field, in_words, spelled
from mojiokoshi_relay.settings.tables import Table
from mojiokoshi_relay.util.errors import UsageError
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.translation import Text, joined, listed

# A password, a query or a long random part: such an address gives access to whoever reads it.
_HOLDS_A_SECRET = re.compile(r"://.*([@?]|/[\w-]{20})")


class Filled(NamedTuple):
    field: Field
    shown: str
    """The value that the form shows, which is never a secret."""
    hidden: bool
    """Whether the value is typed unseen, and stays as it is when it is left blank."""
    is_set: bool


def filled(fields: Sequence[Field], table: Table) -> list[Filled]:
    found = []
    for field in fields:
        value = spelled(table.get(field.key))
        hidden = field.kind in ("secret", "private") or (
            field.may_be_address and bool(_HOLDS_A_SECRET.search(value))
        )
        shown = "" if hidden or field.is_in_file_only else value
        found.append(Filled(field, shown, hidden, field.key in table))
    return found


def applied(fields: Sequence[Field], table: Table, form: Mapping[str, str]) -> Table:
    """Gives `table` with a form applied: "set.KEY" sets a value, "clear.KEY" drops a secret."""
    result, changed = dict(table), []
    for field, shown, _, _ in (before := filled(fields, table)):
        given = form.get(f"set.{field.key}", shown).replace("\r\n", "\n").strip()
        if given == shown.strip() and f"clear.{field.key}" not in form:
            if field.required and field.key not in table:
                raise problems.LEFT_BLANK.mistake(what=field.label)
            continue
        if field.is_in_file_only or given.lower().startswith("file:"):
            raise problems.IN_FILE_ONLY.mistake(names=field.label)
        changed.append(field)
        if given:
            result[field.key] = _value(field, given)
        elif field.required:
            raise problems.LEFT_BLANK.mistake(what=field.label)
        else:
            result.pop(field.key, None)
    if any(field.may_be_address for field in changed):
        _refuse_saved_secrets([each for each in before if each.field not in changed], table, fields)
    return result


def from_interview(fields: Sequence[Field], answers: Mapping[str, Any]) -> Table:
    """Gives an interview's answers as a table. They may be typed, so a form's rules apply."""
    kinds = {field.key: field.kind for field in fields}
    table = {key: value for key, value in answers.items() if value is not None}
    for key, value in table.items():
        if kinds.get(key) == "path" or _names_a_place(value):
            raise problems.IN_FILE_ONLY.mistake(names=in_words(key))
        if kinds.get(key) == "secret" and isinstance(value, str):
            table[key] = Secret(value)
    return table


def by_label(error: ConfigError, name: str, fields: Sequence[Field]) -> UsageError:
    """Gives the mistakes in the form of the destination `name`, each under its field's label."""
    labels = {f"destinations.{name}.{field.key}": field.label for field in fields}

    def labelled(mistake: str) -> Text:
        values = mistake.values if isinstance(mistake, Text) else {}
        place, mistake = f"{values.get('place')}.", str(values.get("mistake", mistake))
        # The place of an item of a list goes on after its key.
        if label := next((labels[key] for key in labels if place.startswith(f"{key}.")), None):
            return Text("“{what}”: {mistake}", what=label, mistake=mistake)
        return Text("{mistake}", mistake=mistake)

    return UsageError(joined("\n", map(labelled, error.mistakes)))


def _refuse_saved_secrets(kept: list[Filled], table: Table, fields: Sequence[Field]) -> None:
    # What the form cannot show may be a secret too, or a file that holds one.
    unknown = table.keys() - {field.key for field in fields} - DestinationKeys.model_fields.keys()
    in_file = [each.field.label for each in kept if each.is_set and each.field.is_in_file_only]
    if names := [*in_file, *map(in_words, sorted(unknown))]:
        raise problems.IN_FILE_ONLY.mistake(names=listed(names))
    if names := [each.field.label for each in kept if each.is_set and each.hidden]:
        raise problems.TYPE_SECRETS_AGAIN.mistake(names=listed(names))


def _value(field: Field, given: str) -> object:
    match field.kind:
        case "secret":
            return typed.secret(given, field.label)
        case "number":
            return typed.number(given, field.label)
        case "lines":
            return typed.lines(given, field.label)
        case "choice" if given in field.choices:
            return field.choices[given]
        case "choice":
            raise problems.NOT_A_CHOICE.mistake(what=field.label)
    return typed.word(given, field.label, typed.LONGEST_ANSWER)


def _names_a_place(value: object) -> bool:
    if isinstance(value, Mapping):
        return bool(value.keys() & {"env", "file"}) or _names_a_place(list(value.values()))
    return isinstance(value, list | tuple) and any(map(_names_a_place, value))
