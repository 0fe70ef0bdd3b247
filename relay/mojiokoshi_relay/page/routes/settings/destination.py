"""One destination: its meetings, its connection, a check, and its removal."""

from aiohttp import web

from mojiokoshi_relay.page import posting, saving
from mojiokoshi_relay.page.context import answer, fields, page_of
from mojiokoshi_relay.page.routes.settings import regions
from mojiokoshi_relay.page.routes.settings.common import UNCHECKED, address, read, save, shown
from mojiokoshi_relay.page.setup.draft import can_sign_in_again
from mojiokoshi_relay.settings import adapter_form, destinations
from mojiokoshi_relay.util.translation import Text

routes = web.RouteTableDef()

_PATH = "/settings/destination"


@routes.get(_PATH)
async def show(request: web.Request) -> web.Response:
    seen = await read(request)
    if not (destination := seen.config.destinations.get(request.query.get("name", ""))):
        raise web.HTTPNotFound
    table = seen.document["destinations"][destination.name]
    return await shown(
        request,
        "destination",
        seen,
        destination=destination,
        channels=await page_of(request).store.run(destinations.channels),
        selection=destinations.selection(table),
        filled=adapter_form.filled(destinations.fields(destination), table),
        signs_in=can_sign_in_again(destination),
        regions=await regions.of_destination(page_of(request), destination.name),
    )


@routes.post(f"{_PATH}/meetings")
async def select(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    name, news = form.get("name", ""), Text("Saved.")
    known = page.config.destinations.get(name)
    keeps_source = known and form.get("source", known.source) == known.source
    if keeps_source and any(await page.store.run(posting.link_meetings, page.config, name)):
        news = Text("Saved. A meeting that is being recorded from its link keeps its destinations.")
    return await save(request, destinations.select(name, form), address(_PATH, name=name), news)


@routes.post(f"{_PATH}/connection")
async def connect(request: web.Request) -> web.Response:
    form = await fields(request)
    seen = await saving.read_to_change(page_of(request).current, form.get("version", ""))
    edit = await destinations.typed_settings(seen, name := form.get("name", ""), form)
    if "unchecked" in form:
        return await save(request, edit, address(_PATH, name=name), UNCHECKED)
    return await save(request, edit, address(_PATH, name=name))


@routes.post(f"{_PATH}/check")
async def check(request: web.Request) -> web.Response:
    page, name = page_of(request), (await fields(request)).get("name", "")
    findings = await destinations.findings((await saving.read(page.current)).config, name)
    return answer(regions={"findings": page.html("settings/findings.html", findings=findings)})


@routes.post(f"{_PATH}/remove")
async def remove(request: web.Request) -> web.Response:
    edit = destinations.remove((await fields(request)).get("name", ""))
    return await save(request, edit, "/settings", Text("Removed."))
