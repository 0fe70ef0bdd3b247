"""The live regions of the settings, which show how each destination and source is doing."""

from mojiokoshi_relay.actions import status_text
from mojiokoshi_relay.model import Json
from mojiokoshi_relay.model.transcript import key_of
from mojiokoshi_relay.page import overview, posting
from mojiokoshi_relay.page.context import Page

_KINDS = "sources", "destinations"


def badge_id(kind: str, name: str) -> str:
    """Gives the HTML id of a status badge. The name is hashed, as it may not be a valid id."""
    return f"mark-{key_of(kind, name):x}"


async def badges(page: Page) -> dict[str, str]:
    found = await _found(page)
    return {
        badge_id(kind, each["name"]): page.html("settings/mark.html", entry=each)
        for kind in _KINDS
        for each in found[kind]
    }


async def of_destination(page: Page, name: str) -> dict[str, str]:
    linked = await page.store.run(posting.link_meetings, page.config, name)
    return {
        "troubles": await _troubles(page, "destinations", name),
        "link-meetings": page.html("settings/link_meetings.html", linked=linked),
    }


async def of_source(page: Page, name: str) -> dict[str, str]:
    live = await page.store.run(posting.meetings_needing_api_key, name)
    return {
        "troubles": await _troubles(page, "sources", name),
        "key-meetings": page.html("settings/key_meetings.html", sessions=live),
    }


async def _troubles(page: Page, kind: str, name: str) -> str:
    found = await _found(page)
    alone: Json = {**found, "sources": [], "destinations": [], "configs_differ": False}
    alone[kind] = [each for each in found[kind] if each["name"] == name]
    present = [each for each in status_text.troubles(alone) if each.present]
    return page.html("settings/troubles.html", troubles=present)


async def _found(page: Page) -> Json:
    is_active = page.current.relay is not None
    return (await page.store.run(overview.overview, page.config, is_active)).found
