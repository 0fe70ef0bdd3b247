"""Adapters as a stranger might write them."""

import sys
from typing import ClassVar

from pydantic import field_validator

from mojiokoshi_relay.adapter import AdapterSettings, Channel, NeedsOperator, Receipt

TOKEN = "hush-token"


class Plain:
    Settings = AdapterSettings

    def __init__(self, settings, http):
        self.settings = settings

    async def open(self):
        return Channel("plain", "a plain channel")

    def fullness(self, content):
        return 0

    async def post(self, post):
        return Receipt(post.key)

    async def edit(self, key, ref, content):
        return Receipt()

    async def delete(self, key, ref):
        return Receipt()


class Raises(Plain):
    def __init__(self, settings, http):
        raise ValueError(TOKEN)


class Exits(Plain):
    def __init__(self, settings, http):
        sys.exit(TOKEN)


class Asks(Plain):
    def __init__(self, settings, http):
        raise NeedsOperator("there is no licence", "buy one")


class BadSettings(Plain):
    class Settings(AdapterSettings):
        token: str

        @field_validator("token")
        @classmethod
        def _check(cls, given):
            raise KeyError(given)


class OpensNothing(Plain):
    async def open(self):
        return None


class BadReporter(Plain):
    def problems(self):
        raise ValueError(TOKEN)


class Hampered(Plain):
    off: ClassVar = {
        extra: NeedsOperator(f"no right to {extra}", f"grant {extra}")
        for extra in ("commands", "files", "search")
    }

    async def open(self):
        self.known = self.off
        return Channel("hampered", "a hampered channel", attach_transcript=False)

    async def upload(self, post, data):
        return Receipt()

    def problems(self):
        return self.known


class BadInterview(Plain):
    @classmethod
    async def interview(cls, ask, http):
        raise ValueError(await ask.secret("Token"))
