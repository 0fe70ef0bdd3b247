"""The relay's own device: what it publishes, what it never replaces, and what it then says."""

import sys
import tomllib
from itertools import product
from pathlib import Path
from urllib.parse import quote

import pytest
from packaging.requirements import Requirement

from mojiokoshi_adapters.matrix.encryption import device
from mojiokoshi_relay.adapter import NotSent
from tests.platforms.matrix_secrets import published, reads
from tests.platforms.matrix_use import build, needs_operator, opened, speech, texts


@pytest.fixture
async def room(synapse):
    return await synapse.room(encrypted=True)


async def test_a_set_up_goes_as_far_as_it_can_and_is_finished_later(room, http):
    without_store = build(room, http)
    assert "sets up its device" in (await without_store.open()).name
    with needs_operator("no store for its keys", "start the relay once"):
        await without_store.post(speech("1"))
    assert await published(room.bot) == {"device_keys": None, "master_keys": None}
    assert room.sends == []

    async def cut_short_at(step):
        room.fail_next(502, path=step)
        with pytest.raises(NotSent):
            await opened(room, http, store=store)

    store = {}
    await cut_short_at("keys/upload")
    await cut_short_at("device_signing/upload")
    await cut_short_at("signatures/upload")
    channel = await build(room, http, store=store).open()
    assert channel.name.endswith("(encrypted; the relay's device is verified)")
    assert channel.warnings == ()


async def test_a_new_token_just_works_and_a_lost_store_is_named(room, http):
    await opened(room, http, store=(store := {}))
    await (await opened(room, http, store=store, access_token=await room.bot.log_in())).post(
        speech("1")
    )
    assert await texts(room) == ["1"]

    before = await published(room.bot)
    with needs_operator("this store lacks the encryption keys", "restore its backup"):
        await opened(room, http, store=(store := {}))
    assert await published(room.bot) == before
    adapter = build(room, http, store=store, access_token=await room.bot.log_in())
    assert "not verified" in (await adapter.open()).name
    await adapter.post(speech("2"))
    assert await reads(room.app, room, strict=False) == ["1", "2"]
    assert (await published(room.bot))["master_keys"] == before["master_keys"]


async def test_a_token_that_cannot_encrypt_is_refused_and_no_key_is_replaced(synapse, room, http):
    app = await synapse.app(room.bot)
    before = await published(room.bot)
    for store in {}, None:
        with needs_operator("belongs to another app", "user name and password"):
            await opened(room, http, store=store, access_token=app.user.token)
    where = f"/_synapse/admin/v1/users/{quote(room.bot.id)}/login"
    token = (await synapse.admin.call("POST", where, {}))["access_token"]
    with needs_operator("has no device", "user name and password"):
        await opened(room, http, store={}, access_token=token)
    assert await published(room.bot) == before


async def test_another_apps_identity_stays_and_that_app_can_verify_us(synapse, room, http):
    app = await synapse.app(room.bot)
    before = await published(room.bot)
    (warning,) = (await build(room, http).open()).warnings
    assert "start the relay" in warning
    adapter = build(room, http, store={})
    (warning,) = (await adapter.open()).warnings
    await adapter.post(speech("1"))
    assert await reads(room.app, room) == ["UnsignedSenderDevice"]
    assert not any("device_signing" in request.path for request in room.requests)

    _, device_id, fingerprint = warning.split("`")[1].split()
    assert await app.verify(device_id) == fingerprint
    channel = (await adapter.post(speech("2"))).channel
    assert "device is verified" in channel.name and channel.warnings == ()
    assert await texts(room) == ["1", "2"]
    assert (await published(room.bot))["master_keys"] == before["master_keys"]


async def test_a_server_that_refuses_an_identity_leaves_us_unverified(room, http, monkeypatch):
    monkeypatch.setattr(device, "_SETTLE_SECONDS", 0)
    store, flows = {}, {"flows": [{"stages": ["m.login.password"]}], "session": "a"}
    for status, body in (
        (401, flows),
        (403, {"errcode": "M_FORBIDDEN"}),
        (404, {"errcode": "M_UNRECOGNIZED"}),
    ):
        room.fail_next(status, body, path="device_signing")
        assert "not verified" in (await build(room, http, store=store).open()).name


async def test_without_the_library_only_plain_rooms_work(matrix_room, http, monkeypatch):
    monkeypatch.setitem(sys.modules, "vodozemac", None)
    adapter = await opened(matrix_room, http, store={})
    await adapter.post(speech("1"))
    await matrix_room.encrypt()
    for attempt in adapter.open, lambda: adapter.post(speech("2")):
        with needs_operator("vodozemac", "Python 3.12 to 3.14"):
            await attempt()
    assert await texts(matrix_room) == ["1"]


def test_the_library_is_required_exactly_where_it_has_a_wheel():
    def read(name):
        return tomllib.loads((Path(__file__).parents[2] / name).read_text(encoding="utf-8"))

    required = map(Requirement, read("pyproject.toml")["project"]["dependencies"])
    (marker,) = (each.marker for each in required if each.name == "vodozemac")
    (locked,) = (each for each in read("uv.lock")["package"] if each["name"] == "vodozemac")
    machines = {
        ("linux", "manylinux"): "x86_64 aarch64 armv7l i686 ppc64le s390x riscv64",
        ("darwin", "macosx"): "x86_64 arm64",
        ("win32", "win_"): "AMD64 ARM64",
        ("freebsd14", "freebsd"): "amd64",
    }
    for minor, ((system, family), names) in product(range(11, 17), machines.items()):
        python, tag = f"3.{minor}", f"-cp3{minor}-"
        wheels = [each["url"].rpartition(tag)[2] for each in locked["wheels"] if tag in each["url"]]
        for machine in names.split():
            here = {"python_version": python, "sys_platform": system, "platform_machine": machine}
            has_wheel = any(family in each and machine.lower() in each for each in wheels)
            assert marker.evaluate(here) == has_wheel, here
