"""Setting a destination up: its platform, its questions, a check, the sample, and an API key."""

import re
from itertools import groupby
from typing import NamedTuple

from aiohttp import web

from mojiokoshi_relay.app import settings
from mojiokoshi_relay.app.settings import adapter_form, destinations, general, sources
from mojiokoshi_relay.app.setup.dialogue import is_link
from mojiokoshi_relay.app.setup.draft import Draft, new_draft, platforms
from mojiokoshi_relay.app.web.page.context import Page, answer, fields, page_of
from mojiokoshi_relay.app.web.page.screens import screen
from mojiokoshi_relay.app.web.page.settings.common import address, saved
from mojiokoshi_relay.app.web.page.settings.common import save as save_edit
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.util.translation import Text

routes = web.RouteTableDef()


class _Said(NamedTuple):
    number: str
    text: str
    links: list[str]


@routes.get("/setup")
async def show(request: web.Request) -> web.StreamResponse:
    page = page_of(request)
    if (draft := await page.setup.settled()) is None:
        return await show_platforms(request)
    if draft.findings is not None:
        template = "checked"
    else:
        template = "failed" if draft.failure else "question" if draft.dialogue else "form"
    return await screen(
        request,
        f"setup/{template}.html",
        draft=draft,
        stamp=page.setup.stamp,
        typed=page.setup.typed.get("check", {}),
        filled=adapter_form.filled(draft.fields, draft.table),
        blocks=lambda said: _blocks(page, said),
    )


@routes.get("/setup/new")
async def show_platforms(request: web.Request) -> web.Response:
    page = page_of(request)
    return await screen(
        request,
        "setup/platforms.html",
        platforms=await platforms(),
        under_way=await page.setup.settled(),
        source=request.query.get("source", ""),
        read_only=not settings.can_be_saved(page.current),
        language_is_fixed="language" in general.fixed(),
    )


@routes.post("/setup/language")
async def choose_language(request: web.Request) -> web.Response:
    language = (await fields(request)).get("language")
    page_of(request).chosen_language = "en" if language == "en" else "ja"
    return answer(go="/setup/new")


@routes.post("/setup/begin")
async def begin(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    await page.setup.begin(await new_draft(page.current, page.language, form))
    return answer(go="/setup")


@routes.post("/setup/answer")
async def take_answer(request: web.Request) -> web.Response:
    form = await fields(request)
    async with page_of(request).setup.step(form.get("stamp", "")) as draft:
        await draft.answer(form)
    return answer(go="/setup")


@routes.post("/setup/check")
async def check_again(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    async with page.setup.step(form.get("stamp", "")) as draft:
        page.setup.keep_check(draft, form)
        await draft.check()
    return answer(go="/setup")


@routes.post("/setup/back")
async def go_back(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    async with page.setup.step(form.get("stamp", "")) as draft:
        page.setup.keep_check(draft, form)
        if "all" in form:
            page.setup.drop()
        elif await draft.back():
            return answer(go="/setup")
        page.setup.leave_draft()
    return answer(go=_origin(draft))


@routes.post("/setup/save")
async def save(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    async with page.setup.step(form.get("stamp", "")) as draft:
        needs_restart = await draft.save(form)
        page.setup.drop()
    go = _origin(draft) if draft.replaces else address("/setup/sample", to=draft.name)
    return saved(page, go, needs_restart)


@routes.get("/setup/sample")
async def show_sample(request: web.Request) -> web.Response:
    config = page_of(request).config
    destination = config.destination(request.query.get("to", ""))
    keys = config.sources.get(destination.source) or SourceKeys()
    return await screen(request, "setup/sample.html", destination=destination, keys=keys)


@routes.post("/setup/sample")
async def send_sample(request: web.Request) -> web.Response:
    page = page_of(request)
    to = page.config.destination((await fields(request)).get("to", ""))
    session = await page.play_sample(page.config, to.source, [to.name])
    return answer(regions={"sample": page.html("setup/sample_sent.html", session=session)})


@routes.get("/setup/key")
async def show_key(request: web.Request) -> web.Response:
    seen = await settings.read((page := page_of(request)).current)
    destination = seen.config.destination(request.query.get("to", ""))
    tables, names = seen.document["destinations"], _sharing_a_key(seen.config, destination.name)
    return await screen(
        request,
        "setup/key.html",
        destination=destination,
        keys=seen.config.sources.get(destination.source) or SourceKeys(),
        selections={name: destinations.selection(tables[name]) for name in names},
        typed=page.setup.typed.get("key", {}),
        version=seen.version,
    )


@routes.post("/setup/key")
async def set_key(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    seen = await settings.read_to_change(page.current, form.get("version", ""))
    to = seen.config.destination(form.get("to", ""))
    narrowed = destinations.narrow(_sharing_a_key(seen.config, to.name), form)
    keyed = sources.set_key(to.source, await sources.typed_key(form))
    restart = await settings.save(page.current, settings.together(*narrowed, keyed), seen.version)
    page.setup.typed.pop("key", None)
    return saved(page, "/", restart, Text("The key works. Meetings are now found by themselves."))


@routes.post("/setup/key/none")
async def finish_without_key(request: web.Request) -> web.Response:
    """A filter that was typed is saved all the same, since links follow it too."""
    page, form = page_of(request), await fields(request)
    response = answer(go="/")
    if narrowed := destinations.narrow(_sharing_a_key(page.config, form.get("to", "")), form):
        response = await save_edit(request, settings.together(*narrowed), "/")
    page.setup.typed.pop("key", None)
    return response


@routes.post("/setup/key/back")
async def back_from_key(request: web.Request) -> web.Response:
    page_of(request).setup.keep("key", form := await fields(request))
    return answer(go=address("/setup/sample", to=form.get("to", "")))


def _sharing_a_key(config: Config, name: str) -> list[str]:
    """The destinations to which a key for this one's source would send meetings."""
    return [each.name for each in config.destinations_of(config.destination(name).source)]


def _origin(draft: Draft) -> str:
    if draft.replaces:
        return address("/settings/destination", name=draft.name)
    return address("/setup/new", source=draft.source)


def _blocks(page: Page, said: list[str]) -> list[tuple[bool, list[_Said]]]:
    """Runs of numbered steps, and of paragraphs. A link goes with what was said before it."""
    parts: list[_Said] = []
    for each in said:
        if is_link(each):
            parts = parts or [_Said("", "", [])]
            parts[-1].links.append(each)
        elif step := re.fullmatch(r"([1-9][0-9]?)\. (.*)", text := page.say(each), re.DOTALL):
            parts.append(_Said(step[1], step[2], []))
        else:
            parts.append(_Said("", text, []))
    return [(is_list, list(run)) for is_list, run in groupby(parts, lambda x: bool(x.number))]
