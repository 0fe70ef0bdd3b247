"""A source's glossary, speakers and mark words."""

import asyncio

from aiohttp import web

from mojiokoshi_relay.config.edit import Edit
from mojiokoshi_relay.config.glossary import MOST_ENTRIES
from mojiokoshi_relay.page import saving
from mojiokoshi_relay.page.context import answer, fields, page_of
from mojiokoshi_relay.page.previews import preview_token
from mojiokoshi_relay.page.routes.settings.common import (
    address,
    read,
    save,
    saved,
    shown,
    source_named,
)
from mojiokoshi_relay.settings import glossary, speakers
from mojiokoshi_relay.util.translation import Text

routes = web.RouteTableDef()

_MOST_SHOWN = 200
_PREVIEW = "settings/glossary_preview.html"
_ADDED, _REMOVED = Text("Added."), Text("Removed.")


@routes.get("/settings/glossary")
async def show_glossary(request: web.Request) -> web.Response:
    seen, sought = await read(request), request.query.get("find", "")
    source, keys = source_named(seen.config, request.query.get("source", ""))
    found = glossary.found_in(keys.glossary, sought)
    counts = {"count": len(keys.glossary), "found": len(found), "most": MOST_ENTRIES}
    entries = found[:_MOST_SHOWN]
    return await shown(
        request, "glossary", seen, source=source, sought=sought, entries=entries, **counts
    )


@routes.get("/settings/marks")
async def show(request: web.Request) -> web.Response:
    seen = await read(request)
    source, keys = source_named(seen.config, request.query.get("source", ""))
    return await shown(request, "marks", seen, source=source, keys=keys)


@routes.post("/settings/glossary/add")
async def add_word(request: web.Request) -> web.Response:
    form = await fields(request)
    entry = glossary.glossary_entries({form.get("old", ""): form.get("new", "")})
    return await _add(request, entry, is_pasted=False)


@routes.post("/settings/glossary/paste")
async def add_rows(request: web.Request) -> web.Response:
    rows = (await fields(request)).get("rows", "")
    heading = await asyncio.to_thread(glossary.odd_heading, rows)
    entries = await asyncio.to_thread(glossary.glossary_rows, rows, bool(heading))
    return await _add(request, entries, is_pasted=True, heading=heading)


@routes.post("/settings/glossary/remove")
async def remove_word(request: web.Request) -> web.Response:
    form = await fields(request)
    edit = glossary.remove_from_glossary(form.get("source", ""), form.get("old", ""))
    return await _save(request, edit, _REMOVED)


@routes.post("/settings/speakers/name")
async def name_speaker(request: web.Request) -> web.Response:
    form = await fields(request)
    given = form.get("source", ""), form.get("known", ""), form.get("shown", "")
    return await _save(request, speakers.name_speaker(*given), _ADDED)


@routes.post("/settings/speakers/unname")
async def unname_speaker(request: web.Request) -> web.Response:
    form = await fields(request)
    edit = speakers.unname_speaker(form.get("source", ""), form.get("known", ""))
    return await _save(request, edit, _REMOVED)


@routes.post("/settings/marks/save")
async def save_marks(request: web.Request) -> web.Response:
    form = await fields(request)
    edit = await asyncio.to_thread(glossary.set_mark_words, form.get("source", ""), form)
    return await _save(request, edit, Text("Saved."))


async def _add(
    request: web.Request, entries: dict[str, str], is_pasted: bool, heading: str = ""
) -> web.Response:
    """Adds glossary entries. A paste, a blank meaning or a changed meaning is previewed first."""
    page, form = page_of(request), await fields(request)
    source, seen = form.get("source", ""), await saving.read_to_change(page.current, None)
    known = await asyncio.to_thread(glossary.meanings, seen.document, source, entries)
    former = {old: meant for old, meant in known.items() if meant != entries[old]}
    needs_preview = is_pasted or former or "" in entries.values()
    if needs_preview and form.get("previewed") != (token := preview_token(entries, former)):
        values = {"entries": entries, "former": former, "is_pasted": is_pasted, "token": token}
        html = await asyncio.to_thread(page.html, _PREVIEW, form=form, heading=heading, **values)
        return answer(regions={"pasted" if is_pasted else "added": html})
    if is_pasted:
        rows = form.get("rows", "")
        entries = await asyncio.to_thread(glossary.glossary_rows, rows, "without_first" in form)
    edit = await asyncio.to_thread(glossary.add_to_glossary, source, entries)
    news = Text("Rows taken in: {count:,}", count=len(entries)) if is_pasted else _ADDED
    go = address("/settings/glossary", source=source)
    return saved(page, go, await saving.save(page.current, edit, seen.version), news)


async def _save(request: web.Request, edit: Edit, news: Text) -> web.Response:
    """Saves the edit, and returns to the form's screen, whose path is the parent of the form's."""
    form, screen = await fields(request), request.path.rpartition("/")[0]
    go = address(screen, source=form.get("source", ""), find=form.get("find", ""))
    return await save(request, edit, go, news)
