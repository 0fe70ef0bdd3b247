"""Home's link form: where a meeting would be posted, and relaying it there."""

import time
from collections.abc import Iterator

from aiohttp import web

from mojiokoshi_relay.actions import links
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.page.context import Page, answer, fields, page_of
from mojiokoshi_relay.util.translation import Text

routes = web.RouteTableDef()


@routes.post("/link")
async def relay_link(request: web.Request) -> web.Response:
    """Relays a link's meeting to the destinations that the request names.

    A request that names none, and is not from the form, follows each destination's filter.
    """
    page, form = page_of(request), await fields(request)
    to = form.getall("destination", [] if "as_ticked" in form else None)
    title, known = form.get("title", ""), await page.store.run(links.unfinished)
    session = await links.relay(
        page.store, page.config, form.get("link", ""), title, form.get("source"), to
    )
    said = _news(known.get(session.key), session, links.checked_title(title))
    return answer(go=f"/meetings/{session.key}", notice="\n".join(map(page.say, said)))


@routes.post("/link/destinations")
async def show_ticks(request: web.Request) -> web.Response:
    """Shows where a meeting would be posted. It is a POST so that no proxy logs the title."""
    form = await fields(request)
    html = ticks(page_of(request), form.get("title", ""), form.get("source", ""))
    return answer(regions={"link-destinations": html})


def ticks(page: Page, title: str = "", source: str = "") -> str:
    objections = links.objections(page.config, title, source, time.time())
    return page.html("link_destinations.html", objections=objections)


def _news(before: Session | None, session: Session, title: str) -> Iterator[Text]:
    """Says what did not go as the form promised, because the meeting was stored `before`."""
    if before and before.ended_at is None:
        yield Text("This meeting was being recorded already.")
    if title and title != session.title:
        yield Text("Its title stays as it was, so “{title}” was not used.", title=title)
    elif title and before and not before.title:
        yield Text("It has that title now, but its posts keep the one that they began with.")
