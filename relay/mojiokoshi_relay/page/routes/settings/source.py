"""One source: its key, a check, and its removal. And adding another."""

from aiohttp import web

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.page import posting, saving
from mojiokoshi_relay.page.context import answer, fields, page_of
from mojiokoshi_relay.page.routes.settings import regions
from mojiokoshi_relay.page.routes.settings.common import (
    UNCHECKED,
    address,
    read,
    save,
    shown,
    source_named,
)
from mojiokoshi_relay.settings import sources, typed
from mojiokoshi_relay.util.translation import Text

routes = web.RouteTableDef()

_PATH = "/settings/source"


@routes.get(_PATH)
async def show(request: web.Request) -> web.Response:
    seen = await read(request)
    source, keys = source_named(seen.config, request.query.get("source", ""))
    live = await regions.of_source(page_of(request), source)
    return await shown(request, "source", seen, source=source, keys=keys, regions=live)


@routes.get(f"{_PATH}/new")
async def show_new(request: web.Request) -> web.Response:
    return await shown(request, "new_source", await read(request), keys=SourceKeys())


@routes.post(f"{_PATH}/new")
async def add(request: web.Request) -> web.Response:
    form = await fields(request)
    await saving.read_to_change(page_of(request).current, form.get("version", ""))
    name = typed.name(form.get("name", ""))
    edit = sources.add(name, await sources.typed_key(form))
    news = Text("Saved. Now choose where its meetings go.")
    if "unchecked" in form:
        news = Text("Saved, but not checked. Now choose where its meetings go.")
    return await save(request, edit, address("/setup/new", source=name), news)


@routes.post(f"{_PATH}/key")
async def set_key(request: web.Request) -> web.Response:
    form = await fields(request)
    await saving.read_to_change(page_of(request).current, form.get("version", ""))
    edit = sources.set_key(form.get("source", ""), await sources.typed_key(form))
    if "unchecked" in form:
        return await save(request, edit, "/settings", UNCHECKED)
    return await save(request, edit, "/settings")


@routes.post(f"{_PATH}/check")
async def check(request: web.Request) -> web.Response:
    page, name = page_of(request), (await fields(request)).get("source", "")
    findings = await sources.findings((await saving.read(page.current)).config, name)
    return answer(regions={"findings": page.html("settings/findings.html", findings=findings)})


@routes.post(f"{_PATH}/key/remove")
async def remove_key(request: web.Request) -> web.Response:
    source, news = (await fields(request)).get("source", ""), Text("Removed.")
    if await page_of(request).store.run(posting.meetings_needing_api_key, source):
        news = Text(
            "The key is removed, and its recording has ended. To go on, paste a link on Home."
        )
    return await save(request, sources.remove_key(source), "/settings", news)


@routes.post(f"{_PATH}/remove")
async def remove(request: web.Request) -> web.Response:
    edit = sources.remove((await fields(request)).get("source", ""))
    return await save(request, edit, "/settings", Text("Removed."))
