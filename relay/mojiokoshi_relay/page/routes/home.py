"""Home: how the relay is doing, its meetings, and pauses. `link` and `held` serve the rest."""

import asyncio
from functools import partial
from typing import Any

from aiohttp import web

from mojiokoshi_relay.actions import pause, reload, status_text
from mojiokoshi_relay.page import overview
from mojiokoshi_relay.page.context import Page, answer, fields, page_of
from mojiokoshi_relay.page.routes import held
from mojiokoshi_relay.page.routes.link import ticks
from mojiokoshi_relay.page.screens import screen, stream
from mojiokoshi_relay.settings import typed
from mojiokoshi_relay.util.errors import UsageError
from mojiokoshi_relay.util.translation import Text

routes = web.RouteTableDef()


@routes.get("/")
async def show(request: web.Request) -> web.Response:
    page = page_of(request)
    if not (page.is_set_up or (await page.store.run(overview.latest_meetings))[0]):
        raise web.HTTPSeeOther("/setup")
    return await screen(request, "home.html", regions=await _regions(page), ticks=ticks(page))


@routes.get("/events/home", allow_head=False)
async def events(request: web.Request) -> web.StreamResponse:
    async def look() -> dict[str, Any]:
        return {"regions": await _regions(page_of(request))}

    return await stream(request, look)


@routes.get("/meetings/page/{number:[1-9][0-9]{0,5}}")
async def all_meetings(request: web.Request) -> web.Response:
    number = int(request.match_info["number"])
    sessions, more = await page_of(request).store.run(overview.meetings, number)
    return await screen(request, "meetings.html", sessions=sessions, more=more, number=number)


@routes.post("/sample")
async def play_sample(request: web.Request) -> web.Response:
    """Plays the sample to the destinations that the form names, if any. They share one source."""
    page, form = page_of(request), await fields(request)
    to = [page.config.destination(name) for name in form.getall("destination", [])]
    source = to[0].source if to else next(iter(page.config.sources), None)
    session = await page.play_sample(page.store, page.config, source, [each.name for each in to])
    return answer(go=f"/meetings/{session.key}")


@routes.post("/pause")
async def pause_now(request: web.Request) -> web.Response:
    """Pauses the destinations that the form names or, if it names none, everything."""
    page, form = page_of(request), await fields(request)
    names, minutes = form.getall("destination", None), _minutes(form.get("back", ""))
    switch = partial(pause.switch, page.store, page.config, names, to_paused=True)
    _, asked = await asyncio.to_thread(
        switch, until_resumed="until_resumed" in form, minutes_back=minutes
    )
    if asked and minutes:
        page.changes.follow(
            Text("Taking out the last {minutes:g} min", minutes=minutes), asked, is_general=True
        )
    elif minutes:
        return answer(notice=page.say(Text("Paused. There was no speech to take out.")))
    return answer()


@routes.post("/resume")
async def resume(request: web.Request) -> web.Response:
    """Lifts the pauses of the destinations that the form names or, without any, of everything."""
    page = page_of(request)
    if names := (await fields(request)).getall("destination", None):
        await asyncio.to_thread(pause.switch, page.store, page.config, names, to_paused=False)
    else:
        await asyncio.to_thread(pause.resume_everything, page.store)
    return answer()


@routes.post("/reload")
async def reload_config(request: web.Request) -> web.Response:
    page = page_of(request)
    said = reload.report(await page.current.reload())
    return answer(notice=page.tell(*said))


async def _regions(page: Page) -> dict[str, str]:
    config, run = page.config, page.store.run
    seen = await run(overview.overview, config, page.current.relay is not None)
    sessions, more = await run(overview.latest_meetings)
    values = {"found": seen.found, "state": status_text.state}
    return {
        "headline": page.html("home_headline.html", seen=seen),
        "held": await held.region(page),
        "meetings": page.html("home_meetings.html", sessions=sessions, more=more, **values),
        "destinations": page.html(
            "home_destinations.html",
            paused=await run(pause.in_force),
            late=overview.LATE_SECONDS,
            **values,
        ),
        "sources": page.html("home_sources.html", **values),
        "progress": page.html("progress.html", tracked=page.changes.general()),
    }


def _minutes(given: str) -> float | None:
    try:
        return typed.number(given, "", typed.MINUTES) if given.strip() else None
    except UsageError:
        raise UsageError(Text("Give the minutes as a number.")) from None
