"""What is sent to an encrypted room, and who can read it, by an independent client."""

import asyncio
import time
from contextlib import suppress

import pytest
from vodozemac import Account

from mojiokoshi_adapters.matrix.encryption import keys, servers
from mojiokoshi_relay.adapter import Content, MessageLocked, NotSent, OutcomeUnknown, Post
from tests.platforms.matrix_room import V3
from tests.platforms.matrix_secrets import reads, sent_in_clear, sessions
from tests.platforms.matrix_use import (
    build,
    header,
    key,
    needs_operator,
    opened,
    said,
    speech,
    texts,
    transcript,
)


@pytest.fixture
async def room(synapse):
    return await synapse.room(encrypted=True)


async def test_a_meeting_is_read_and_erased_as_in_a_plain_room(room, http):
    adapter = await opened(room, http, store=(store := {}))
    root = await adapter.post(header())
    line = await adapter.post(post := speech("十時に開始", thread=root.thread))
    restarted = await opened(room, http, store=store)
    assert (await restarted.find(post, time.time())).ref == line.ref
    assert (await restarted.post(post)).ref == line.ref
    await restarted.edit(key(), line.ref, said("十一時に開始"))
    await restarted.edit(key(), root.ref, Content(title="定例", note="佐藤"))
    await restarted.rewrite(key(), root.ref, Content(title="定例", note="終了"))
    file = await restarted.upload(transcript(thread=root.thread), "全文".encode())

    assert [(m.text, m.thread, m.edits, m.files) for m in await room.shown()] == [
        ("定例\n終了", None, 1, {}),
        ("10:00:00 佐藤: 十一時に開始", root.ref, 1, {}),
        ("", root.ref, 0, {"transcript.txt": "全文".encode()}),
    ]
    assert sent_in_clear(room, "定例", "佐藤", "開始", "全文", "transcript") == []
    await restarted.delete(key(), line.ref)
    assert await restarted.inspect([line.ref, file.ref], root.ref) == {
        line.ref: False,
        file.ref: True,
    }
    assert sum(bool(event["content"]) for event in await room.raw_events()) == 3


async def test_the_fullest_message_can_be_edited(room, http):
    adapter = await opened(room, http, store={})
    line = await adapter.post(speech("はい"))
    for letter in "あ", "\\":
        text = max(
            letter * n for n in range(2500, 4000, 10) if adapter.fullness(said(letter * n)) <= 1
        )
        assert adapter.fullness(said(text)) > 0.99
        await adapter.edit(key(), line.ref, said(text))
        assert await texts(room) == [text]


async def test_readers_get_what_is_said_while_they_are_in_the_room(synapse, room, http):
    adapter, joiner = await opened(room, http, store={}), await synapse.app()
    await adapter.post(speech("1"))
    await room.admit(joiner.user)
    await adapter.post(speech("2"))
    phone = await room.app.another_device()
    await adapter.post(speech("3"))
    await joiner.user.call("POST", f"{room.path}/leave", {})
    await adapter.post(speech("4"))
    assert await reads(phone, room) == ["UnknownMessageIndex"] * 2 + ["3", "4"]
    await phone.user.call("POST", f"{V3}/logout", {})
    await adapter.post(speech("5"))

    assert await reads(joiner, room) == ["UnknownMessageIndex", "2", "3", *["MissingRoomKey"] * 2]
    assert await texts(room) == list("12345")
    assert await sessions(room) == [0, 0, 0, 1, 2]


async def test_lost_replies_neither_lose_a_key_nor_hide_a_leave(synapse, room, http):
    leaver = await synapse.app()
    await room.admit(leaver.user)
    adapter = await opened(room, http, store={})
    room.fail_next(502, path="/sendToDevice")
    room.drop_next_reply(path="/sendToDevice")
    for _ in range(2):
        with pytest.raises(NotSent):
            await adapter.post(speech("1"))
    assert room.sends == []
    await adapter.post(speech("1"))
    room.drop_next_reply(path="/sync")
    with pytest.raises(NotSent):
        await adapter.post(post := speech("2"))
    await leaver.user.call("POST", f"{room.path}/leave", {})
    await adapter.post(post)
    assert await reads(leaver, room) == ["1", "MissingRoomKey"]


async def test_a_leave_is_seen_however_much_was_written_after_it(synapse, room, http):
    leaver = await synapse.app()
    await room.admit(leaver.user)
    adapter = await opened(room, http, store={})
    await adapter.post(speech("1"))
    await leaver.user.call("POST", f"{room.path}/leave", {})
    # More than Synapse looks through for an event that a sync's filter lets pass.
    for number in range(60):
        await room.bot.call("PUT", f"{room.path}/send/org.example.chat/{number}", {})
    await adapter.post(speech("2"))
    assert await reads(leaver, room) == ["1", "MissingRoomKey"]


async def test_speech_is_added_only_to_a_message_that_all_can_read(synapse, room, http):
    async def takes_speech(adapter, receipt):
        with suppress(MessageLocked):
            return bool(await adapter.append(key(), receipt.ref, said("追加")))
        return False

    adapter = await opened(room, http, store=(store := {}))
    line = await adapter.post(speech("1"))
    assert await takes_speech(adapter, line)
    assert not await takes_speech(await opened(room, http, store=store), line)
    await room.app.another_device()
    assert not await takes_speech(adapter, line)

    room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.post(post := speech("2"))
    await room.admit(await synapse.user())
    assert not await takes_speech(adapter, await adapter.post(post))
    assert await takes_speech(adapter, await adapter.post(speech("3")))


async def test_invitees_read_unless_history_is_for_members_only(synapse, room, http):
    adapter, invitee = await opened(room, http, store={}), await synapse.app()
    await room.invite(invitee.user)
    await adapter.post(speech("1"))
    await room.set_state("m.room.history_visibility", {"history_visibility": "joined"})
    await adapter.post(speech("2"))
    await invitee.user.call("POST", f"{room.path}/leave", {})
    await adapter.post(speech("3"))
    assert await reads(invitee, room) == ["1", "MissingRoomKey", "MissingRoomKey"]
    assert await sessions(room) == [0, 1, 2]


async def test_a_key_lasts_as_long_as_the_room_allows(matrix_room, http):
    await matrix_room.encrypt(rotation_period_msgs=2, rotation_period_ms="soon")
    adapter = await opened(matrix_room, http, store={})
    line = await adapter.post(speech("1"))
    for text in "23":
        await adapter.edit(key(), line.ref, said(text))
    await matrix_room.encrypt(rotation_period_ms=1)
    for text in "45":
        await adapter.edit(key(), line.ref, said(text))
    assert await sessions(matrix_room) == [0, 0, 1, 2, 3]
    assert await texts(matrix_room) == ["5"]


async def test_a_device_reads_once_its_owner_has_verified_it(room, http):
    adapter = await opened(room, http, store={})
    phone = await room.app.another_device(verified=False)
    (warning,) = (await adapter.post(speech("1"))).channel.warnings
    assert room.reader.id in warning
    assert await reads(phone, room) == ["m.unverified"]
    await room.app.verify(phone.device_id)
    assert (await adapter.post(speech("2"))).channel.warnings == ()
    assert (await reads(phone, room))[1] == "2"


async def test_a_broken_device_holds_up_nobody_and_catches_up(synapse, room, http, monkeypatch):
    spent, odd = await synapse.app(), await synapse.user()
    for user in spent.user, odd:
        await room.admit(user)
    device_id = (await odd.call("GET", f"{V3}/account/whoami"))["device_id"]
    nonsense = {
        "user_id": odd.id,
        "device_id": device_id,
        "algorithms": [],
        "keys": {f"{kind}:{device_id}": "!" for kind in ("ed25519", "curve25519")},
        "signatures": {odd.id: {f"ed25519:{device_id}": "!"}},
    }
    await odd.call("POST", f"{V3}/keys/upload", {"device_keys": nonsense})
    adapter = await opened(room, http, store={})
    # The reply that Synapse gives for a device with no key left, beside a real one for the reader.
    wanted = {"one_time_keys": {room.reader.id: {room.app.device_id: "signed_curve25519"}}}
    room.fail_next(200, await room.bot.call("POST", f"{V3}/keys/claim", wanted), path="/claim")
    for text in "12":
        await adapter.post(speech(text))
    assert await texts(room) == ["1", "2"]
    assert await reads(spent, room) == ["MissingRoomKey"] * 2
    assert sum(b"m.no_olm" in request.body for request in room.requests) == 1
    assert sum("/claim" in request.path for request in room.requests) == 1

    monkeypatch.setattr(servers, "RETRY_SECONDS", 0)
    await adapter.post(speech("3"))
    assert await reads(spent, room) == ["1", "2", "3"]


async def test_a_server_that_is_down_or_silent_holds_up_nobody(room, http, monkeypatch):
    monkeypatch.setattr(servers, "_PATIENCE_SECONDS", 0.2)
    # This Synapse federates with nobody, so only its reply can have members from elsewhere.
    members = await room.bot.call("GET", f"{room.path}/members")
    members["chunk"] += [
        {"state_key": user, "event_id": f"${user}", "content": {"membership": "join"}}
        for user in ("@a:down.invalid", "@b:silent.invalid")
    ]
    room.fail_next(200, members, path="/members")
    failures = {"device_keys": {}, "failures": {"down.invalid": {"status": 503}}}
    room.fail_next(200, failures, times=9, path="/keys/", about="down.invalid")
    room.drop_next_reply(times=9, path="/keys/", about="silent.invalid", hold=True)
    adapter = await opened(room, http, store={})
    for text in "123":
        await adapter.post(speech(text))
    assert await texts(room) == ["1", "2", "3"]
    asked = [request.status for request in room.requests if b".invalid" in request.body]
    assert sorted(asked, key=str) == [200, None]


async def test_a_member_whose_keys_cannot_be_fetched_holds_up_nobody_of_their_server(room, http):
    members = await room.bot.call("GET", f"{room.path}/members")
    members["chunk"] += [
        {"state_key": user, "event_id": f"${user}", "content": {"membership": "join"}}
        for user in ("@a:far.invalid", "@b:far.invalid")
    ]
    room.fail_next(200, members, path="/members")
    account = Account()
    names = {"curve25519:A": account.curve25519_key.to_base64()}
    names["ed25519:A"] = keys.public_key(account)
    device = {"user_id": "@a:far.invalid", "device_id": "A", "keys": names}
    # Synapse names the server under failures, and still lists those of its users that it has.
    listing = {
        "device_keys": {
            "@a:far.invalid": {"A": keys.signed(device, "@a:far.invalid", "A", account)}
        },
        "failures": {"far.invalid": {"status": 503}},
    }
    room.fail_next(200, listing, path="/keys/query", about="far.invalid")
    (warning,) = (await build(room, http, store={}).open()).warnings
    assert "@a:far.invalid" in warning


async def test_a_room_that_is_encrypted_later_gets_no_more_plain_text(matrix_room, http):
    room, adapter = matrix_room, await opened(matrix_room, http, store={})
    line, editing, posting = await adapter.post(speech("前")), key(), speech("途中")
    room.drop_next_reply(times=2)
    with pytest.raises(OutcomeUnknown):
        await adapter.edit(editing, line.ref, said("以前"))
    with pytest.raises(OutcomeUnknown):
        await adapter.post(posting)
    await room.encrypt()

    channel = (await adapter.edit(editing, line.ref, said("以前"))).channel
    assert "device is verified" in channel.name
    await adapter.post(posting)
    assert len(room.sends) == 3
    with pytest.raises(MessageLocked):
        await adapter.edit(key(), line.ref, said("秘密"))
    assert (await adapter.post(speech("秘密"))).channel is None
    await adapter.upload(transcript(), "秘密".encode())
    assert await texts(room) == ["以前", "途中", "秘密", ""]
    assert sent_in_clear(room, "以前", "秘密") == ["以前"]


async def test_a_plain_upload_is_never_named_in_a_room_encrypted_meanwhile(matrix_room, http):
    adapter = await opened(matrix_room, http, store={})
    await matrix_room.encrypt()
    matrix_room.fail_next(404, {"errcode": "M_NOT_FOUND"}, path="m.room.encryption")
    with pytest.raises(NotSent, match="encrypted"):
        await adapter.upload(transcript(), b"all")
    assert matrix_room.sends == []


async def test_it_never_goes_back_to_plain_text(room, http):
    adapter = await opened(room, http, store=(store := {}))
    room.fail_next(404, {"errcode": "M_NOT_FOUND"}, path="state/m.room.encryption")
    with needs_operator("encryption was taken off", "new room"):
        await adapter.open()
    for state in {}, {"algorithm": "org.example.other"}:
        await room.set_state("m.room.encryption", state)
        for attempt in adapter.post(speech("秘密")), opened(room, http, store=store):
            with needs_operator("encryption was taken off", "new room"):
                await attempt
    assert room.sends == []


async def test_an_encrypted_meeting_never_goes_on_in_plain_text_after_a_restart(room, http):
    root = await (await opened(room, http, store=(store := {}))).post(header())
    # A state reset between federated servers can take the state event away.
    room.fail_next(404, {"errcode": "M_NOT_FOUND"}, times=9, path="state/m.room.encryption")
    for attempt in (
        lambda adapter: adapter.post(speech("秘密", thread=root.thread)),
        lambda adapter: adapter.edit(key(), root.ref, said("秘密")),
        lambda adapter: adapter.upload(transcript(thread=root.thread), "秘密".encode()),
    ):
        restarted = await opened(room, http, store=store)
        with needs_operator("encryption was taken off", "new room"):
            await attempt(restarted)
    assert sent_in_clear(room, "秘密") == []


async def test_a_lack_of_rights_is_named_as_in_a_plain_room(room, http):
    adapter = await opened(room, http, store={})
    await room.set_levels(events={"m.room.encrypted": 50})
    for attempt in adapter.open, lambda: adapter.post(speech("1")):
        with needs_operator("may not post", "power level"):
            await attempt()
    await room.kick()
    with needs_operator("is not in the room", "/invite"):
        await adapter.post(speech("1"))


async def test_two_rooms_of_one_account_can_start_at_once(synapse, room, http):
    rooms, store = (room, await synapse.room(encrypted=True, bot=room.bot)), {}

    async def post_in(each):
        # The relay would try again too: Synapse can fail one of two equal uploads.
        try:
            adapter = await opened(each, http, store=store)
        except NotSent:
            adapter = await opened(each, http, store=store)
        await adapter.post(Post(key(), said("はい")))
        return await texts(each)

    assert await asyncio.gather(*map(post_in, rooms)) == [["はい"], ["はい"]]
