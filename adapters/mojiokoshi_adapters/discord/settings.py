"""The settings, in every spelling that people paste. No error here quotes what was given."""

import re
from dataclasses import dataclass, field

from pydantic import ConfigDict, Field, field_validator
from yarl import URL

from mojiokoshi_relay.adapter import AdapterSettings, Secret, Text

COPY_URL = Text("copy it from Edit Channel > Integrations > Webhooks > Copy Webhook URL")

_DISCORD_HOST = re.compile(r"((canary|ptb|www)\.)?discord(app)?\.com")
_PATH = re.compile(
    r"(?P<prefix>.*?)(?P<api>/api(/v\d+)?)?"
    r"/webhooks/(?P<id>\d{1,20})/(?P<token>[\w.-]+)(/slack|/github)?/*",
    re.ASCII,
)
_THREAD = re.compile(
    r"(https://[\w.]+/channels/\d+/(\d+/threads/)?)?(?P<id>\d{1,20})(/\d*)?", re.ASCII
)


@dataclass(frozen=True, slots=True)
class Webhook:
    url: URL = field(repr=False)
    id: str
    thread_id: str | None


def parse_webhook(pasted: str) -> Webhook:
    """Reads a pasted webhook URL. Raises `ValueError` if `pasted` is not one."""
    pasted = pasted.strip().strip("<>\"'")
    try:
        url = URL(pasted if "://" in pasted else f"https://{pasted}")
    except ValueError:
        url = URL()
    path = _PATH.fullmatch(url.path)
    if not (path and url.host and url.scheme in ("http", "https")):
        raise ValueError(Text("this is not a Discord webhook URL: {fix}", fix=COPY_URL))
    thread_id = parse_thread(url.query["thread_id"]) if "thread_id" in url.query else None
    # Without a version Discord answers as v6, which states its waits in milliseconds.
    if _DISCORD_HOST.fullmatch(url.host):
        api = URL("https://discord.com/api/v10")
    else:
        api = url.with_path(path["prefix"] + ("/api/v10" if path["api"] else ""))
    return Webhook(api / "webhooks" / path["id"] / path["token"], path["id"], thread_id)


def parse_thread(given: object) -> str:
    if thread := _THREAD.fullmatch(str(given).strip()):
        return thread["id"]
    raise ValueError(
        Text("thread_id takes a thread's number or link: right-click it, then Copy Link")
    )


class DiscordSettings(AdapterSettings):
    model_config = ConfigDict(hide_input_in_errors=True)

    webhook_url: Secret = Field(title=Text("Webhook URL"))
    thread_id: str | None = Field(
        None,
        title=Text("Thread to post in (its link or id)"),
        json_schema_extra={"is_address": False},
    )
    """The thread to post in. It overrides a `?thread_id=` in the URL."""

    @field_validator("webhook_url", mode="before")
    @classmethod
    def _check_literal_url(cls, given: object) -> object:
        if isinstance(given, str):
            parse_webhook(given)
        return given

    @field_validator("thread_id", mode="before")
    @classmethod
    def _read_thread(cls, given: object) -> str | None:
        return None if given is None else parse_thread(given)
