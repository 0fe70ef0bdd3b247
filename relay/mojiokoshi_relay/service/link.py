"""The service's addresses, and the overlay URL that gives a token to someone without a key."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from mojiokoshi_relay.util.translation import Text

_FIX = Text(
    "run /link in Discord during a transcription, press the overlay button, and copy the "
    "whole address from the browser"
)
# Ends at a space, at Japanese text, or at what chat and shells put around an address.
_ADDRESS = re.compile(r"(?:(?![<>\"'`()|])[!-~])+")
_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*|\[[0-9a-f:]+\])(?::[0-9]+)?")
_TOKEN = re.compile(r"[#?&](?:amp;)?token=([^&#]*)")


def subscribe_url(base_url: str) -> str:
    parts = urlsplit(base_url)
    scheme = "ws" if parts.scheme == "http" else "wss"
    return f"{scheme}://{parts.netloc}{parts.path.rstrip('/')}/v1/subscribe"


@dataclass(frozen=True, slots=True)
class Link:
    """An overlay link. The service states its form: `https://<host>/#token=<TOKEN>&overlay=1`."""

    base_url: str
    token: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Finds the link in pasted text. Its `ValueError` never quotes that text."""
        # Full-width letters come from an input method, and backslashes from a shell's paste.
        text = unicodedata.normalize("NFKC", text).replace("\\", "")
        if "mjk_live_" in text:
            raise ValueError(
                Text("this is an API key, which belongs in the config. For a link, {fix}", fix=_FIX)
            )
        found = [address for address in _ADDRESS.findall(text) if _TOKEN.search(address)]
        if not found:
            raise ValueError(
                Text("this is not an overlay link, which has #token= in it: {fix}", fix=_FIX)
            )
        # In Markdown's [label](address), the address comes last.
        address = found[-1]
        scheme = _SCHEME.search(address.partition("token=")[0])
        address = address[scheme.start() :] if scheme else f"https://{address}"
        return cls(_base_url(address), _token(address))

    @property
    def subscribe_url(self) -> str:
        return subscribe_url(self.base_url)

    async def get(self) -> str:
        return self.token

    def expired(self) -> bool:
        """Gives False: a link has no fresher token to try, so a refusal is final."""
        return False


def _base_url(address: str) -> str:
    try:
        parts = urlsplit(address)
        usable = parts.port != 0 and _HOST.fullmatch(parts.netloc.lower())
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(
            Text("the link does not begin with the service's address: {fix}", fix=_FIX)
        )
    if parts.path.startswith("/v1/"):
        raise ValueError(Text("this is a download link, not an overlay link: {fix}", fix=_FIX))
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _token(address: str) -> str:
    # Not parse_qs, which would turn a base64 token's + into a space.
    token = unquote(_TOKEN.findall(address)[-1].rstrip(".,;!]"))
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError(Text("the link's token is missing or damaged: {fix}", fix=_FIX))
    return token
