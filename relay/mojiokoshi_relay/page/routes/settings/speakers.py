"""Whom a source does not record, on this relay and on the others of its store."""

from contextlib import suppress

from aiohttp import web

from mojiokoshi_relay.actions import exclusions
from mojiokoshi_relay.config import LINK_SOURCE
from mojiokoshi_relay.meeting.speakers import entry_of
from mojiokoshi_relay.page import saving
from mojiokoshi_relay.page.context import Page, answer, fields, page_of
from mojiokoshi_relay.page.routes.settings.common import address, read, saved, shown, source_named
from mojiokoshi_relay.settings import speakers
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.translation import Text, listed

routes = web.RouteTableDef()

_PATH = "/settings/speakers"


@routes.get(_PATH)
async def show(request: web.Request) -> web.Response:
    seen = await read(request)
    source, keys = source_named(seen.config, request.query.get("source", ""))
    try:
        excluded = await page_of(request).store.run(exclusions.overview, seen.config, source)
    except FixNeeded:
        # The file can still be changed, and a banner says what is wrong with the store.
        excluded = None
    return await shown(request, "speakers", seen, source=source, keys=keys, excluded=excluded)


@routes.post(_PATH + "/{what:exclude|include}")
async def exclude(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    source, name = form.get("source", ""), form.get("known", "")
    edit = speakers.exclude_speaker(source, name, adds := request.match_info["what"] == "exclude")
    # The store takes the exclusion to the other relays, whatever their files say.
    needs_restart = await saving.save(page.current, edit, form.get("version", ""), alone=True)
    go, news = address(_PATH, source=source), Text("Added.")
    if not adds:
        news = await _after_removal(page, source, name)
    elif kept := await _what_is_kept(page, source, name):
        go, news = f"{go}#exclusions", kept
    return saved(page, go, needs_restart, news)


@routes.post(_PATH + "/lift")
async def lift(request: web.Request) -> web.Response:
    """Lifts an exclusion that only the store holds, so it works with a read-only file too."""
    page, form = page_of(request), await fields(request)
    source = source_named(page.config, form.get("source", ""))[0]
    if "speaker_id" in form:
        given = page.config, source or LINK_SOURCE, form["speaker_id"]
        await page.store.run(exclusions.lift_guess, *given)
        news = Text("Removed.")
    else:
        name = form.get("known", "")
        await page.store.run(exclusions.lift_idle, page.config, source or LINK_SOURCE, name)
        news = await _after_removal(page, source, name)
    if relay := page.current.relay:
        # The relay learns of the change at its next commit.
        await relay.store.flush()
    return answer(go=address(_PATH, source=source), notice=page.say(news))


async def _what_is_kept(page: Page, source: str, name: str) -> Text | None:
    # The file is saved, and a banner says what is wrong with the store.
    with suppress(FixNeeded):
        if (entry := await _entry(page, source, name)) and entry.kept:
            return Text(
                "Added. What they said in meetings that have ended is still stored and posted "
                "(meetings: {meetings:,}, lines: {lines:,}). To remove it, press “Erase what they "
                "said…”.",
                meetings=len(entry.kept),
                lines=sum(entry.kept),
            )
    return None


async def _after_removal(page: Page, source: str, name: str) -> Text:
    if entry := await _entry(page, source, name):
        return Text(
            "“{name}” is still not recorded, since it is also listed in {files}.",
            name=entry.name,
            files=listed([*entry.running_files, *entry.idle_files] or [str(page.current.file)]),
        )
    return Text("Removed.")


async def _entry(page: Page, source: str, name: str) -> exclusions.Entry | None:
    source = source_named(page.config, source)[0]
    entries = (await page.store.run(exclusions.overview, page.config, source)).entries
    return next((each for each in entries if entry_of(each.name) == entry_of(name)), None)
