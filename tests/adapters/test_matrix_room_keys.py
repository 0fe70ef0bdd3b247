"""When a room's key is replaced, who may pass it on, and how readers' devices are looked up."""

import pytest

from mojiokoshi_adapters.matrix.encryption import servers
from tests.platforms.matrix_room import V3
from tests.platforms.matrix_secrets import reads, sessions
from tests.platforms.matrix_use import opened, speech, texts


@pytest.fixture
async def room(synapse):
    return await synapse.room(encrypted=True)


async def chatter(room):
    """Enough events to make the relay's next sync a limited one."""
    for number in range(12):
        await room.bot.call("PUT", f"{room.path}/send/org.example.chat/{number}", {})


@pytest.mark.parametrize(
    ("visibility", "is_shared"),
    [("shared", True), ("world_readable", True), ("invited", False), ("joined", False)],
)
async def test_element_passes_a_key_on_as_the_rooms_history_allows(
    room, http, visibility, is_shared
):
    await room.set_state("m.room.history_visibility", {"history_visibility": visibility})
    await (await opened(room, http, store={})).post(speech("1"))
    assert await texts(room) == ["1"]
    (event,) = await room.raw_events()
    assert await room.app.keys_for_invitee(room) == [event["content"]["session_id"]] * is_shared


@pytest.mark.parametrize("is_limited", [False, True])
async def test_a_leave_counts_though_an_invitation_followed_it(synapse, room, http, is_limited):
    await room.admit(user := await synapse.user())
    adapter = await opened(room, http, store={})
    await adapter.post(speech("1"))
    await user.call("POST", f"{room.path}/leave", {})
    await room.invite(user)
    if is_limited:
        await chatter(room)
    await adapter.post(speech("2"))
    assert await sessions(room) == [0, 1]


@pytest.mark.parametrize(
    ("joins", "is_limited", "rotates"), [(False, False, 0), (False, True, 1), (True, True, 0)]
)
async def test_an_invitation_counts_only_after_a_limited_sync_and_a_join_never(
    synapse, room, http, joins, is_limited, rotates
):
    adapter = await opened(room, http, store={})
    await adapter.post(speech("1"))
    await (room.admit if joins else room.invite)(await synapse.user())
    if is_limited:
        await chatter(room)
    await adapter.post(speech("2"))
    assert await sessions(room) == [0, rotates]


@pytest.mark.parametrize("period", ["rotation_period_msgs", "rotation_period_ms"])
async def test_a_period_of_nought_gives_each_event_its_own_key(matrix_room, http, period):
    await matrix_room.encrypt(**{period: 0})
    adapter = await opened(matrix_room, http, store={})
    for text in "123":
        await adapter.post(speech(text))
    assert await sessions(matrix_room) == [0, 1, 2]
    assert await texts(matrix_room) == ["1", "2", "3"]


async def test_an_invitees_sign_out_counts_from_the_next_event(synapse, room, http):
    invitee = await synapse.app()
    await room.invite(invitee.user)
    adapter = await opened(room, http, store={})
    await adapter.post(speech("1"))
    assert await reads(invitee, room) == ["1"]
    await invitee.user.call("POST", f"{V3}/logout", {})
    await adapter.post(speech("2"))
    assert await sessions(room) == [0, 1]


async def test_a_listing_may_omit_its_devices(synapse, room, http):
    adapter, newcomer = await opened(room, http, store={}), await synapse.user()
    await room.admit(newcomer)
    room.fail_next(200, {}, path="/keys/query", about=newcomer.id)
    await adapter.post(speech("1"))
    assert room.proxy.faults[0].times == 0
    assert await texts(room) == ["1"]


async def test_silent_servers_leave_room_for_queries_about_our_own(room, http, monkeypatch):
    monkeypatch.setattr(servers, "_PATIENCE_SECONDS", 0.5)
    members = await room.bot.call("GET", f"{room.path}/members")
    members["chunk"] += [
        {"state_key": f"@a:{n}.invalid", "event_id": f"${n}", "content": {"membership": "join"}}
        for n in range(12)
    ]
    room.fail_next(200, members, path="/members")
    room.drop_next_reply(times=99, path="/keys/", about=".invalid", hold=True)
    adapter = await opened(room, http, store={})
    phone = await room.app.another_device()
    await adapter.post(speech("1"))
    assert await reads(phone, room) == ["1"]

    queries = [request.body for request in room.requests if "/keys/query" in request.path]
    silent = [index for index, body in enumerate(queries) if b".invalid" in body]
    assert any(room.reader.id.encode() in body for body in queries[: silent[0]])
    assert len(silent) < 10, "Synapse runs ten queries of a device at a time"
