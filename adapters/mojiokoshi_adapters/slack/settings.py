"""The keys of a Slack destination, in the spellings that people paste."""

import re

from pydantic import Field, field_validator
from yarl import URL

from mojiokoshi_relay.adapter import AdapterSettings, Secret, Text

API_URL = "https://slack.com/api/"

# A short id must hold a digit, so that "GENERAL" stays a name.
_ID = r"[CG](?:[A-Z0-9]{8,}|(?=[A-Z]*[0-9])[A-Z0-9]{6,})"
_ID_IN_LINK = re.compile(rf"(?:/|<#|\bid=|\bchannel=)({_ID})\b")


class SlackSettings(AdapterSettings):
    bot_token: Secret = Field(
        title=Text("Bot User OAuth Token (starts with xoxb-)"),
        json_schema_extra={"is_address": False},
    )
    channel: str = Field(
        title=Text("Channel (its name, id or link)"), json_schema_extra={"is_address": False}
    )
    """The channel, which validation turns into an id or "#name"."""
    app_token: Secret | None = Field(
        None,
        title=Text("App-Level Token for /minutes (starts with xapp-)"),
        json_schema_extra={"is_address": False},
    )
    api_url: str = Field(API_URL, title=Text("Address of Slack's API (only for a gateway)"))

    @field_validator("channel")
    @classmethod
    def _id_or_name(cls, given: str) -> str:
        if re.fullmatch(_ID, given):
            return given
        if "/" in given or given.startswith("<#"):
            if found := _ID_IN_LINK.search(given):
                return found[1]
            raise ValueError(
                Text("this link names no channel: right-click the channel, then Copy link")
            )
        name = given.lstrip("#＃").strip()
        # The name is shown in errors, so a token pasted here by mistake must not pass.
        if not name or re.match(r"xox[a-z][-.]|xapp-\d", name):
            raise ValueError(Text('give the channel\'s name, id or link, such as "#minutes"'))
        return f"#{name}"

    @field_validator("api_url")
    @classmethod
    def _web_address(cls, given: str) -> str:
        try:
            url = URL(given)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host or url.user or url.query_string:
            raise ValueError(
                Text('give an address like "{example}", or leave this key out', example=API_URL)
            )
        return given.rstrip("/") + "/"
