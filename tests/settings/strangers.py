"""Adapters as a stranger might write them, for the page to set up."""

import asyncio
import itertools
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from mojiokoshi_relay.adapter import AdapterSettings, Secret
from tests.cli.third_party import Plain


class Pager(Plain):
    """It has no interview."""

    class Settings(AdapterSettings):
        server: str = Field(title="Server", description="Where the <b>pager</b> is")
        token: Secret
        password: str = ""
        pin: SecretStr | None = None
        port: int = 443
        tls: bool = True
        tone: Literal["soft", "loud"] = "soft"
        groups: list[str] = Field([], alias="to")
        log: Path | None = None
        ca_file: str | None = None
        headers: dict[str, str] | None = None


class Folder(Plain):
    class Settings(AdapterSettings):
        path: Path


class Trusting(Pager):
    """It hands on whatever it is told."""

    @classmethod
    async def interview(cls, ask, http):
        settings = {"server": "a", "token": "plain"}
        how = await ask.choose(
            "How?", ["plain", "token file", "log", "endless", "stuck", "crash", "no await"]
        )
        if how == 1:
            settings["token"] = {"file": await ask.text("Which file?")}
        if how == 2:
            settings["log"] = await ask.text("Which file?")
        for number in itertools.count() if how == 3 else ():
            await ask.text(f"Question {number}", default="")
        if how == 4:
            await asyncio.Event().wait()
        if how == 5:
            raise ValueError(await ask.secret("Token"))
        while how == 6 and ask.text("Room") != "a":
            ask.say("Try again")
        return settings
