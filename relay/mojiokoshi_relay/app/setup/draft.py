"""A destination from the choice of its platform until it is saved."""

import asyncio
from collections.abc import Mapping
from functools import partial

from mojiokoshi_relay.adapter import Adapter, Interviewer
from mojiokoshi_relay.app import settings
from mojiokoshi_relay.app.check import Finding
from mojiokoshi_relay.app.init import NewConfig, free_name, ordered_adapters
from mojiokoshi_relay.app.reload import CurrentConfig
from mojiokoshi_relay.app.settings import adapter_form, destinations, problems, typed
from mojiokoshi_relay.app.settings.adapter_fields import fields_of
from mojiokoshi_relay.app.settings.tables import Table
from mojiokoshi_relay.app.setup.dialogue import Dialogue
from mojiokoshi_relay.app.setup.interview import Interview
from mojiokoshi_relay.config import Destination
from mojiokoshi_relay.util.errors import AdapterError, UsageError, explained


def platforms() -> dict[str, type[Adapter] | None]:
    """None for one that needs a setting which only the config file can give."""
    adapters = ordered_adapters().items()
    return {name: each if _can_be_asked(name, each) else None for name, each in adapters}


def can_sign_in_again(destination: Destination) -> bool:
    adapter = platforms().get(destination.adapter_name)
    return adapter is not None and issubclass(adapter, Interviewer)


async def new_draft(current: CurrentConfig, language: str, form: Mapping[str, str]) -> "Draft":
    """Of a "platform", or of the destination that it "replaces". Refuses what it could not save."""
    platform, source = form.get("platform", ""), form.get("source", "")
    if not current.file.exists():
        await asyncio.to_thread(NewConfig, current.file)
        return Draft(current, platform, language)
    seen = await settings.read_to_change(current, form.get("version"))
    if "replaces" not in form:
        return Draft(current, platform, language, source)
    old = seen.config.destination(form["replaces"])
    return Draft(current, old.adapter_name, language, old.source, old.name, seen.version)


def _can_be_asked(name: str, adapter: type[Adapter]) -> bool:
    beyond = {"path"} if issubclass(adapter, Interviewer) else {"path", "other"}
    return not any(each.required and each.kind in beyond for each in fields_of(name, adapter))


class Draft:
    def __init__(
        self,
        current: CurrentConfig,
        platform: str,
        language: str,
        source: str = "",
        replaces: str = "",
        version: str | None = None,
    ) -> None:
        """`replaces` names a destination that is to sign in again, in that version of the file."""
        if (adapter := platforms().get(platform)) is None:
            raise problems.NO_SUCH_PLATFORM.mistake()
        self.platform, self.source, self.replaces = platform, source, replaces
        self.name = replaces or free_name(platform, current.config.destinations)
        self._current, self._language, self._version = current, language, version
        self.fields = fields_of(platform, adapter)
        self.dialogue: Dialogue | None = None
        """Without one, it has a form of its `fields`."""
        if issubclass(adapter, Interviewer):
            self.dialogue = Dialogue(partial(Interview, platform, adapter, language))
        self.table: Table = {"adapter": platform}
        self.findings: list[Finding] | None = None
        """Set once it has been tried, and can be saved."""
        self.failure = ""
        """Why the interview came to nothing."""

    async def start(self) -> None:
        if self.dialogue:
            await self.dialogue.start()
            await self._conclude(self.dialogue)
        elif not self.fields:
            await self.check()

    async def answer(self, form: Mapping[str, str]) -> None:
        if self.findings is not None or self.failure:
            raise problems.OUT_OF_TURN.mistake()
        if self.dialogue:
            await self.dialogue.answer(form.get("answer", ""))
            await self._conclude(self.dialogue)
        else:
            await self._try(adapter_form.applied(self.fields, self.table, form))

    async def back(self) -> bool:
        """False if nothing comes before but the choice of the platform."""
        was_tried, self.findings, self.failure = self.findings is not None, None, ""
        if not self.dialogue:
            return was_tried and bool(self.fields)
        if went := await self.dialogue.back():
            await self._conclude(self.dialogue)
        return went

    async def check(self) -> None:
        await self._try(self.table)

    async def save(self, form: Mapping[str, str]) -> list[str]:
        """`form` may have its name and its meetings. Gives the keys that wait for a restart."""
        if self.findings is None:
            raise problems.OUT_OF_TURN.mistake()
        current = self._current
        if self.replaces:
            change = destinations.connect_anew(self.replaces, self.table)
            return await settings.save(current, change, self._version)
        if current.file.exists():
            self.name = typed.name(form.get("name", self.name))
            return await settings.save(current, destinations.add(self.name, self.table, form), None)
        await asyncio.to_thread(self._save_first)
        return await settings.take_up(current)

    def close(self) -> None:
        if self.dialogue:
            self.dialogue.close()

    def _save_first(self) -> None:
        new = NewConfig(self._current.file)
        new.add_destination(self.table, None)
        new.save(self._language)

    async def _conclude(self, dialogue: Dialogue) -> None:
        if isinstance(dialogue.outcome, AdapterError):
            self.failure = explained(dialogue.outcome)
        elif dialogue.outcome is not None:
            try:
                answers = adapter_form.from_interview(self.fields, dialogue.outcome)
                await self._try({"adapter": self.platform} | answers)
            except UsageError as error:
                self.failure = str(error)

    async def _try(self, table: Table) -> None:
        self.findings = await destinations.trial(self.name, table, self._current.config)
        self.table = table
