"""A destination's meetings and its adapter's settings, and where a saved secret may go."""

import pytest
import tomli_w

from mojiokoshi_relay.adapter import Secret
from mojiokoshi_relay.config.adapters import load_adapter
from mojiokoshi_relay.config.edit import snapshot
from mojiokoshi_relay.settings import adapter_form, destinations
from mojiokoshi_relay.settings.adapter_fields import fields_of
from mojiokoshi_relay.util.errors import UsageError
from tests.settings.conftest import CONSOLE

pytestmark = pytest.mark.usefixtures("strangers")

SAVED = {
    "slack": {"bot_token": "hush1", "app_token": {"env": "hush2"}, "channel": "#a"},
    "matrix": {"homeserver": "a.example", "access_token": {"file": "hush"}, "room": "#a:b"},
    "discord": {"webhook_url": "https://discord.com/api/webhooks/1/hush"},
    "pager": {"server": "a.example", "token": "hush1", "password": "hush2", "pin": "hush3"},
}


def applied(adapter, typed, **more):
    form = {key if "." in key else f"set.{key}": value for key, value in typed.items()}
    fields = fields_of(load_adapter(adapter))
    return adapter_form.applied(fields, {"adapter": adapter} | SAVED[adapter] | more, form)


@pytest.mark.parametrize(
    ("adapter", "more"),
    [
        *((name, {}) for name in SAVED),
        ("pager", {"server": "https://me:hush@a.example", "headers": {"a": "hush"}, "log": "hush"}),
        ("pager", {"server": "https://a.example/T1/hushhushhushhushhushhush"}),
    ],
)
def test_no_secret_is_shown_and_an_untouched_form_changes_nothing(adapter, more):
    table = {"adapter": adapter} | SAVED[adapter] | more
    filled = adapter_form.filled(fields_of(load_adapter(adapter)), table)
    assert "hush" not in repr(filled)
    assert applied(adapter, {each.field.key: each.shown for each in filled}, **more) == table


@pytest.mark.parametrize(
    ("adapter", "typed", "missing"),
    [
        ("slack", {"api_url": "https://b.example"}, "xoxb-.*xapp-"),
        ("slack", {"api_url": "https://b.example", "bot_token": "new"}, "xapp-"),
        ("matrix", {"homeserver": "b.example"}, "Access token"),
        ("pager", {"server": "b.example", "token": "new"}, "Password, Pin"),
        *(("pager", typed, "Token") for typed in ({"port": "80"}, {"tls": "false"}, {"to": "b"})),
        ("pager", {"password": "https://b.example"}, "Token, Pin"),
    ],
)
def test_a_saved_secret_does_not_follow_what_may_be_an_address(adapter, typed, missing):
    with pytest.raises(UsageError, match=f"type these again too: .*{missing}"):
        applied(adapter, typed)


def test_nor_does_it_go_back_to_the_usual_address():
    with pytest.raises(UsageError, match="type these again"):
        applied("slack", {"api_url": ""}, api_url="https://gateway.example")


def test_what_is_typed_again_or_is_no_address_is_taken():
    typed = {"api_url": "https://b.example", "bot_token": " new\n", "clear.app_token": "on"}
    assert applied("slack", typed) == {
        "adapter": "slack",
        "bot_token": Secret("new"),
        "channel": "#a",
        "api_url": "https://b.example",
    }
    assert applied("matrix", {"room": "#b:b", "adapter": "pager"}) == {
        "adapter": "matrix",
        **SAVED["matrix"],
        "room": "#b:b",
    }
    typed = {
        "token": '{ env = "HOME" }',
        "password": "p",
        "pin": "1",
        "port": "８０",
        "tls": "false",
    }
    table = applied("pager", typed | {"to": "a\r\nb"})
    assert (table["port"], table["tls"], table["to"]) == (80, False, ["a", "b"])
    assert table["token"].reveal() == '{ env = "HOME" }'


@pytest.mark.parametrize(
    ("typed", "more"),
    [
        *(({key: "/etc/hostname"}, {}) for key in ("log", "ca_file", "headers")),
        ({"server": "FILE:///etc/hostname"}, {}),
        ({"server": "b", "token": "t", "password": "p", "pin": "1"}, {"headers": {"a": "hush"}}),
    ],
)
def test_the_page_names_no_file_and_moves_nothing_that_it_cannot_retype(typed, more):
    with pytest.raises(UsageError, match="make this change in the config file"):
        applied("pager", typed, **more)


@pytest.mark.parametrize(
    ("typed", "says"),
    [({"server": " "}, "blank"), ({"port": "x"}, "not a number"), ({"tone": "x"}, "choices")],
)
def test_a_bad_value_names_its_field(typed, says):
    with pytest.raises(UsageError, match=says):
        applied("pager", typed)


async def test_a_wrong_token_does_not_take_a_working_ones_place(file, slack_room):
    file.write(tomli_w.dumps({"destinations": {"out": slack_room.settings()}}))
    seen, form = snapshot(file.path), {"set.bot_token": "xoxb-wrong"}
    with pytest.raises(UsageError, match="nothing was saved: Slack refused"):
        await destinations.typed_settings(seen, "out", form)
    config = file.change(await destinations.typed_settings(seen, "out", form | {"unchecked": "on"}))
    assert config.destinations["out"].settings.bot_token.reveal() == "xoxb-wrong"
    assert [each.verdict for each in await destinations.findings(config, "out")] == ["FAILED"]


def test_signing_in_again_keeps_its_meetings_and_none_of_its_secrets(file):
    old = {"adapter": "slack", "hours": "Mon", "thread": False} | SAVED["slack"]
    file.write(tomli_w.dumps({"destinations": {"out": old}}))
    new = {"adapter": "slack", "bot_token": Secret("new"), "channel": "#b"}
    file.change(destinations.connect_anew("out", new))
    assert "hush" not in file.text and "hours" in file.text and "thread = false" in file.text


def test_choosing_meetings_keeps_the_other_conditions(file):
    file.write(f'[sources.a]\n[sources.b]\n{CONSOLE}source = "a"\nmatch = {{ guild.id = 1 }}\n')
    typed = {
        "source": "b",
        "titles": "定例*\r\n\r\n 朝会 ",
        "hours": "月〜金　９：００～１８：００",
    }
    file.change(
        destinations.select("out", typed | {"thread": "true", "attach_transcript": "false"})
    )
    table = file.document["destinations"]["out"]
    assert table["match"] == {"guild": {"id": 1}, "title": ["定例*", "朝会"]}
    assert (table["source"], table["attach_transcript"], "thread" in table) == ("b", False, False)
    assert destinations.selection(table) == {
        "titles": "定例*\n朝会",
        "hours": typed["hours"],
        "other_keys": "guild",
    }
    file.change(destinations.select("out", {"titles": "", "hours": "", "attach_transcript": ""}))
    assert file.text.endswith('source = "b"\nmatch = { guild = { id = 1 } }\n')
    with pytest.raises(UsageError, match="“always” cannot be read"):
        destinations.select("out", {"hours": "Mon\nalways"})


def test_the_last_destination_stays(file):
    with pytest.raises(UsageError, match="the only destination"):
        file.change(destinations.remove("out"))
    with pytest.raises(UsageError, match="in use"):
        file.change(destinations.add("out", {"adapter": "console"}, {}))
    file.change(destinations.add("二", {"adapter": "console"}, {}), destinations.remove("out"))
    assert file.document == {"destinations": {"二": {"adapter": "console"}}}
