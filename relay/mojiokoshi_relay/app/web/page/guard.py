"""What every request must pass, and the headers of every response."""

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from mojiokoshi_relay.app.sign_in import SignIn, is_same
from mojiokoshi_relay.app.web.page.context import page_of
from mojiokoshi_relay.util.errors import AdapterError, UsageError, explained, unexpected
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.translation import Text

log = structlog.get_logger()

# A full glossary in Japanese, percent-encoded, with room to spare.
MOST_BODY_BYTES = 4 * 2**20

_OPEN_TO_ALL = ("/sign-in", "/sign-in/page.css", "/sign-in/sign-in.js", "/sign-in/icon.svg")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_COOKIE_SECONDS = 400 * 86_400
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    # With no-referrer a browser would send our own forms with a null Origin.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Server": "mojiokoshi-relay",
}


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    page = page_of(request)
    if not _is_addressed_to_us(request, page.sign_in):
        refusal = Text(
            "This page does not answer at this address. Open it at the address that "
            "`moji-relay open` prints or, behind a proxy, set `web_url` to its public address."
        )
        return web.Response(status=403, text=page.say(refusal))
    if request.path in _OPEN_TO_ALL:
        return await handler(request)
    if not is_signed_in(request):
        return sign_in_form(request)
    token, expected = request.headers.get("X-CSRF-Token", ""), page.sign_in.token("csrf")
    if request.method not in ("GET", "HEAD") and not is_same(token, expected):
        stale = Text("This page is out of date. Copy what you typed, and load it again.")
        return web.Response(status=403, text=page.say(stale))
    return await handler(request)


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if (request.content_length or 0) > MOST_BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(MOST_BODY_BYTES, request.content_length or 0)
        return await handler(request)
    except UsageError as error:
        status, text = 422, str(error)
    except AdapterError as error:
        status, text = 422, explained(error)
    except web.HTTPBadRequest:
        status, text = 400, Text("That is not valid text. Type it again.")
    except web.HTTPRequestEntityTooLarge:
        most = MOST_BODY_BYTES // 2**20
        status, text = 413, Text("That is over {most} MB. Send less at a time.", most=most)
    except web.HTTPNotFound:
        status, text = 404, Text("There is no such page. It may have been removed.")
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        log.error("the page failed", cause=unexpected(error), fix=REPORT_BUG)
        why = unexpected(error)
        status, text = 500, Text("Something went wrong ({why}). Report this as a bug.", why=why)
    page = page_of(request)
    if not _wants_a_page(request):
        return web.Response(status=status, text=page.say(text))
    return _html(page.html("problem.html", text=text), status)


def is_signed_in(request: web.Request) -> bool:
    sign_in = page_of(request).sign_in
    return is_same(request.cookies.get(_cookie_name(sign_in), ""), sign_in.token("cookie"))


def set_cookie(request: web.Request, response: web.StreamResponse) -> None:
    sign_in = page_of(request).sign_in
    # A proxy may or may not pass the host on.
    public = _has_public_host(request, sign_in) or request.headers.get("Origin") == sign_in.web_url
    response.set_cookie(
        _cookie_name(sign_in),
        sign_in.token("cookie"),
        max_age=_COOKIE_SECONDS,
        httponly=True,
        secure=public and (sign_in.web_url or "").startswith("https:"),
        # Strict would drop it on the way from a link in a chat.
        samesite="Lax",
    )


def sign_in_form(request: web.Request, refused: bool = False, spent: bool = False) -> web.Response:
    page = page_of(request)
    if _wants_a_page(request):
        return _html(page.html("sign_in.html", refused=refused, spent=spent), 401)
    text = Text("You are not signed in. Open the sign-in URL in another tab, then try again.")
    return web.Response(status=401, text=page.say(text))


def _is_addressed_to_us(request: web.Request, sign_in: SignIn) -> bool:
    """Any other name could be one that a stranger's site has pointed at this computer."""
    host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
    try:
        is_local = URL(f"http://{host}").host in (*_LOOPBACK, URL(sign_in.address).host)
    except ValueError:
        return False
    # Any port, since a tunnel or a container may map ours to another.
    origins = {f"http://{host}"} if is_local else set()
    if sign_in.web_url and (is_local or _has_public_host(request, sign_in)):
        origins.add(sign_in.web_url)
    return bool(origins) and (origin is None or origin in origins)


def _has_public_host(request: web.Request, sign_in: SignIn) -> bool:
    public = URL(sign_in.web_url or "")
    hosts = public.host_port_subcomponent, f"{public.host_subcomponent}:{public.port}"
    return request.headers.get("Host", "").lower() in hosts


def _cookie_name(sign_in: SignIn) -> str:
    # A browser gives all ports the same cookies, and two relays must not sign each other out.
    return f"moji_relay_{URL(sign_in.address).port}"


def _wants_a_page(request: web.Request) -> bool:
    return "text/html" in request.headers.get("Accept", "")


def _html(text: str, status: int) -> web.Response:
    return web.Response(status=status, text=text, content_type="text/html")
