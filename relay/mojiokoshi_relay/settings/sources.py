"""Adding and removing a source, and changing its key."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from mojiokoshi_relay.actions import check
from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.actions.sessions import recent_titles
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.edit import Document, Edit
from mojiokoshi_relay.config.keys import DEFAULT_BASE_URL, SourceKeys
from mojiokoshi_relay.settings import problems, typed
from mojiokoshi_relay.settings.tables import put, source_table
from mojiokoshi_relay.util.errors import RelayError, explained, problem_of
from mojiokoshi_relay.util.problems import CHECK_CONNECTION
from mojiokoshi_relay.util.text import normalised
from mojiokoshi_relay.util.translation import Text, listed


async def typed_key(form: Mapping[str, str]) -> SourceKeys:
    """Reads a form's "key" and "url" and, unless the form has "unchecked", tries them.

    An address is set only with a key, so that no saved key goes to a new address.
    """
    secret = typed.secret(form.get("key", ""), Text("API key"))
    address = normalised(form.get("url", "")[: typed.LONGEST_ANSWER]) or DEFAULT_BASE_URL
    try:
        keys = SourceKeys(api_key=secret, base_url=address)
    except ValidationError:
        raise problems.BAD_SERVICE_URL.mistake() from None
    if "unchecked" not in form:
        try:
            async with open_connections() as connections:
                # An unreadable session says nothing about the key, so it is ignored.
                await recent_titles(keys, connections, lambda _: None)
        except RelayError as error:
            raise problems.UNCHECKED.mistake(
                why=explained(problem_of(error, CHECK_CONNECTION))
            ) from None
    return keys


def set_key(name: str, keys: SourceKeys) -> Edit:
    def apply(document: Document) -> None:
        table = source_table(document, name)
        table["api_key"] = keys.api_key
        if table.get("base_url", DEFAULT_BASE_URL).strip().rstrip("/") != keys.base_url:
            put(table, "base_url", None if keys.base_url == DEFAULT_BASE_URL else keys.base_url)
            # That URL belonged to the old service.
            table.pop("subscribe_url", None)

    return apply


def remove_key(name: str) -> Edit:
    return lambda document: source_table(document, name).pop("api_key", None)


def add(name: str, keys: SourceKeys) -> Edit:
    """Adds a source. The existing destinations stay with the source that they have."""

    def apply(document: Document) -> None:
        sources = document.setdefault("sources", {})
        if name in sources:
            raise problems.NAME_TAKEN.mistake(name=name)
        if len(sources) == 1:
            for table in document["destinations"].values():
                table.setdefault("source", next(iter(sources)))
        sources[name] = {}
        set_key(name, keys)(document)

    return apply


def remove(name: str) -> Edit:
    def apply(document: Document) -> None:
        if name not in document.get("sources", {}):
            raise problems.NO_SOURCE.mistake(name=name)
        tables = document["destinations"].items()
        if takers := [each for each, table in tables if table.get("source", name).strip() == name]:
            raise problems.SOURCE_IN_USE.mistake(names=listed(takers))
        del document["sources"][name]

    return apply


async def findings(config: Config, name: str) -> list[check.Finding]:
    """Gives what `check` finds for the source `name`."""
    if name not in config.sources:
        raise problems.NO_SOURCE.mistake(name=name)
    alone = replace(config, sources={name: config.sources[name]}, destinations={})
    return [each async for each in check.findings(alone) if each.subject == f"source {name}"]
