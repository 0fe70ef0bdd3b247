"""The first screen of the settings, with the settings that hold for the whole relay."""

from typing import Any

from aiohttp import web

from mojiokoshi_relay.config.keys import SourceKeys, zone_names
from mojiokoshi_relay.page.context import fields, page_of
from mojiokoshi_relay.page.routes.settings import regions
from mojiokoshi_relay.page.routes.settings.common import read, save, shown
from mojiokoshi_relay.page.screens import stream
from mojiokoshi_relay.settings import destinations, general

routes = web.RouteTableDef()


@routes.get("/settings")
async def show(request: web.Request) -> web.Response:
    seen, page = await read(request), page_of(request)
    tables = seen.document["destinations"].items()
    return await shown(
        request,
        "overview",
        seen,
        selections={name: destinations.selection(table) for name, table in tables},
        channels=await page.store.run(destinations.channels),
        sources=seen.config.sources or {"": SourceKeys()},
        fixed=general.fixed(),
        zones=zone_names(),
        marks=await regions.badges(page),
        badge_id=regions.badge_id,
    )


@routes.get("/events/settings", allow_head=False)
async def events(request: web.Request) -> web.StreamResponse:
    page, query = page_of(request), request.query

    async def look() -> dict[str, Any]:
        if "destination" in query:
            return {"regions": await regions.of_destination(page, query["destination"])}
        if "source" in query:
            return {"regions": await regions.of_source(page, query["source"])}
        return {"regions": await regions.badges(page)}

    return await stream(request, look)


@routes.post("/settings/general")
async def save_general(request: web.Request) -> web.Response:
    return await save(request, general.set_keys(await fields(request)), "/settings")
