"""A person's changes to a meeting: correct, mark, replace and erase."""

from collections.abc import Mapping

from aiohttp import web

from mojiokoshi_relay.app import settings
from mojiokoshi_relay.app.changes import corrections
from mojiokoshi_relay.app.changes.corrections import Plan
from mojiokoshi_relay.app.web.page.context import Page, answer, fields, page_of
from mojiokoshi_relay.app.web.page.meeting import PATH, key_of
from mojiokoshi_relay.util.errors import AdapterError, UsageError, explained
from mojiokoshi_relay.util.translation import Text

routes = web.RouteTableDef()


@routes.post(f"{PATH}/correct")
async def correct(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    text = None if "undo" in form else form.get("text", "")
    asked = page.config, key_of(request), form.get("line", ""), text
    plan = await page.store.run(corrections.correct, *asked)
    if plan.lines:
        time = _time(page, plan)
        label = (
            Text("Undoing the correction at {time}", time=time)
            if text is None
            else Text("Correction at {time}", time=time)
        )
        await page.changes.ask(label, [plan])
    return answer()


@routes.post(f"{PATH}/mark")
async def mark(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    asked = page.config, key_of(request), form.get("line", ""), form.get("mark", "")
    plan = await page.store.run(corrections.mark, *asked)
    if plan.lines:
        await page.changes.ask(Text("Mark at {time}", time=_time(page, plan)), [plan])
    return answer()


@routes.post(f"{PATH}/replace")
async def replace(request: web.Request) -> web.Response:
    page, form = page_of(request), await fields(request)
    old, new = form.get("old", ""), None if "undo" in form else form.get("new", "")
    plan = await page.store.run(corrections.replace, page.config, key_of(request), old, new)
    await page.changes.ask(Text("Replacement (lines: {count})", count=len(plan.lines)), [plan])
    left = Text(
        "Lines that stay as they are, since a correction or another replacement gave them that "
        "word: {count}. Correct each one, or change that replacement.",
        count=plan.unreached,
    )
    notice = page.say(left) if plan.unreached else ""
    if plan.change.text is None or "glossary" not in form:
        return answer(notice=notice)
    try:
        source = plan.session.source
        await settings.add_to_glossary(page.current, source, plan.change.old, plan.change.text)
    except (UsageError, AdapterError) as error:
        why = explained(error) if isinstance(error, AdapterError) else str(error)
        text = Text("It is replaced in this meeting, but not added to the glossary: {why}", why=why)
        raise UsageError(text) from None
    return answer(notice=page.say(Text("Added to the glossary.")) + notice)


@routes.post(f"{PATH}/erase/preview")
@routes.post("/speakers/erase/preview")
async def preview(request: web.Request) -> web.Response:
    form = await fields(request)
    values = {"form": form, "action": request.path.removesuffix("/preview")}
    html = page_of(request).html("erasure.html", plans=await _erasure(request, form), **values)
    return answer(regions={"erasure": html})


@routes.post(f"{PATH}/erase")
@routes.post("/speakers/erase")
async def erase(request: web.Request) -> web.Response:
    plans = await _erasure(request, await fields(request))
    label = Text("Erasure (lines: {count})", count=sum(len(plan.lines) for plan in plans))
    is_general = "key" not in request.match_info
    await page_of(request).changes.ask(label, plans, is_general)
    return answer(go="/#progress" if is_general else "")


async def _erasure(request: web.Request, form: Mapping[str, str]) -> list[Plan]:
    run, config = page_of(request).store.run, page_of(request).config
    if "key" not in request.match_info:
        return await run(corrections.erase_speaker, config, None, form.get("known", ""), True)
    key, line = key_of(request), form.get("line", "")
    match scope := form.get("scope"):
        case "line":
            return [await run(corrections.erase_lines, config, key, [line])]
        case "speaker" | "everywhere":
            return await run(corrections.erase_speaker_of, config, key, line, scope == "everywhere")
        case "meeting":
            return [await run(corrections.erase_meeting, config, key)]
    raise UsageError(Text("Choose what to erase."))


def _time(page: Page, plan: Plan) -> str:
    return page.config.style.time(plan.lines[0].started_at)
