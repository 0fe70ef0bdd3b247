"""Home's link form: where a meeting would be posted, and relaying it there."""

import time

from aiohttp import web

from mojiokoshi_relay.app import links
from mojiokoshi_relay.app.web.page.context import Page, answer, fields, page_of

routes = web.RouteTableDef()


@routes.post("/link")
async def relay_link(request: web.Request) -> web.Response:
    """To the destinations that it names or, if it is not from the form, to those that want it."""
    page, form = page_of(request), await fields(request)
    to = form.getall("destination", [] if "as_ticked" in form else None)
    given = form.get("link", ""), form.get("title", ""), form.get("source")
    session = await links.relay(page.config, *given, to)
    return answer(go=f"/meetings/{session.key}")


@routes.post("/link/destinations")
async def show_ticks(request: web.Request) -> web.Response:
    """It changes nothing, but is a POST so that no proxy logs the title."""
    form = await fields(request)
    html = ticks(page_of(request), form.get("title", ""), form.get("source", ""))
    return answer(regions={"link-destinations": html})


def ticks(page: Page, title: str = "", source: str = "") -> str:
    objections = links.objections(page.config, title, source, time.time())
    return page.html("link_destinations.html", objections=objections)
