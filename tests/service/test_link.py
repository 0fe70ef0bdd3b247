import subprocess
import sys
import traceback

import pytest

from mojiokoshi_relay.config.keys import DEFAULT_BASE_URL
from mojiokoshi_relay.service.link import Link, subscribe_url

TOKEN = "eyJ0.SECRET-a_b+c/d=="
URL = f"https://moji.example/#token={TOKEN}&overlay=1"


@pytest.mark.parametrize(
    "pasted",
    [
        URL,
        f"\ufeff  {URL}\r\n",
        f"<{URL}>",
        f"<{URL}|overlay>",
        f'"{URL}"',
        f"`{URL}`",
        f"これです→「{URL}」。",
        f"link:{URL}",
        f"[overlay]({URL})",
        f"[{URL}]({URL})",
        f"see https://other.example/ and {URL}",
        f"https://moji.example/#token={TOKEN}.",
        f"https://moji.example/#overlay=1&amp;token={TOKEN}",
        f"HTTPS://Moji.Example/app?lang=ja#token={TOKEN}",
        URL.removeprefix("https://"),
        URL.replace("#", "＃").replace("&", "＆"),
        URL.replace("#", "\\#").replace("&", "\\&").replace("=", "\\="),
        URL.replace("+", "%2B").replace("==", "%3D%3D"),
    ],
)
def test_what_people_paste(pasted):
    assert Link.parse(pasted) == Link("https://moji.example", TOKEN)


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("", "not an overlay link"),
        (TOKEN, "not an overlay link"),
        ("https://moji.example/", "not an overlay link"),
        ("https://moji.example/#token=&overlay=1", "missing or damaged"),
        ("https://moji.example/#token=SECRET%0A", "missing or damaged"),
        ("mjk_live_SECRET", "API key"),
        (f"#token={TOKEN}", "service's address"),
        (f"ftp://moji.example/#token={TOKEN}", "service's address"),
        (f"https://moji.example:SECRET/#token={TOKEN}", "service's address"),
        (f"https://[SECRET/#token={TOKEN}", "service's address"),
        (f"https://moji.example@other.example/#token={TOKEN}", "service's address"),
        (f"https://moji.example/v1/sessions/1/transcript?token={TOKEN}", "download link"),
    ],
)
def test_a_refusal_gives_the_fix_and_never_the_token(pasted, cause):
    with pytest.raises(ValueError, match=f"{cause}.*run /link") as raised:
        Link.parse(pasted)
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))


def test_the_socket_follows_the_scheme_and_host():
    assert subscribe_url(DEFAULT_BASE_URL) == "wss://moji.kaitoranma.com/v1/subscribe"
    assert subscribe_url("https://example.org/moji/") == "wss://example.org/moji/v1/subscribe"
    assert Link.parse("http://[::1]:81/#token=t").subscribe_url == "ws://[::1]:81/v1/subscribe"


async def test_a_link_gives_its_token_and_does_not_show_it():
    link = Link.parse(URL)
    assert (await link.get(), link.expired()) == (TOKEN, False)
    assert "SECRET" not in repr(link)


@pytest.mark.integration
def test_it_imports_no_network_library():
    heavy = "{'websockets', 'aiohttp', 'httpx'}"
    code = f"import sys, mojiokoshi_relay.service.link; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
