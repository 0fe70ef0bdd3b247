"""Getting into a room, and being told how to mend it when we cannot."""

from urllib.parse import quote

from tests.platforms.matrix_room import V3
from tests.platforms.matrix_use import build, key, needs_operator, opened, said, speech, texts


async def test_opening_accepts_the_invitation_and_any_spelling_is_one_address(synapse, http):
    room = await synapse.room(joined=False)
    spellings = [
        f" {room.alias}\u3000",
        room.id,
        f"https://matrix.to/#/{quote(room.alias)}",
        f"https://matrix.to/#/{room.id}?via=localhost",
    ]
    (channel,) = {await build(room, http, room=text).open() for text in spellings}
    assert channel.name == f"議事録 as {room.bot.id} (not encrypted)"
    assert room.bot.token not in repr(channel)
    assert 3600 < channel.replay_seconds < 24 * 3600
    assert sum("/join/" in request.path for request in room.requests) == 1
    assert room.sends == []


async def test_rooms_of_one_user_share_a_budget(synapse, matrix_room, http):
    rooms = [matrix_room, await synapse.room(bot=matrix_room.bot), await synapse.room()]
    first, same_user, other_user = [await build(room, http).open() for room in rooms]
    assert first.post_limits == same_user.post_limits != other_user.post_limits
    assert first.address != same_user.address


async def test_a_token_without_a_device_is_replayed_only_briefly(synapse, matrix_room, http):
    path = f"/_synapse/admin/v1/users/{matrix_room.bot.id}/login"
    token = (await synapse.admin.call("POST", path, {}))["access_token"]
    channel = await build(matrix_room, http, access_token=token).open()
    assert 0 < channel.replay_seconds < 30 * 60


async def test_a_domain_that_delegates_is_followed(synapse, matrix_room, http):
    matrix_room.fail_next(404, path="/versions")
    matrix_room.fail_next(200, {"m.homeserver": {"base_url": f"{synapse.url}/"}}, path="well-known")
    adapter = await opened(matrix_room, http)
    await adapter.post(speech("はい"))
    assert await texts(matrix_room) == ["はい"]
    assert len(matrix_room.requests) == 2


async def test_wrong_settings_name_their_fix(synapse, matrix_room, http):
    stranger = await synapse.user()
    for changes, cause, fix in [
        ({"homeserver": f"{synapse.url}/chat"}, "no Matrix homeserver", "set homeserver"),
        ({"access_token": "wrong"}, "access token", "moji-relay init"),
        ({"access_token": "mcr_abc"}, "refresh token", "moji-relay init"),
        ({"access_token": stranger.token}, "not in the room", f"/invite {stranger.id}"),
        ({"room": "#typo:localhost"}, "no room has the address #typo", "spelling"),
        ({"room": "!" + "a" * 43}, "cannot find the room", "Share"),
    ]:
        with needs_operator(cause, fix):
            await build(matrix_room, http, **changes).open()


async def test_a_401_names_its_cause(matrix_room, http):
    for body, cause, fix in [
        ({"errcode": "M_UNKNOWN_TOKEN", "soft_logout": True}, "has expired", "does not expire"),
        ({"errcode": "M_USER_LOCKED", "soft_logout": True}, "locked", "admin"),
        ({"errcode": "M_MISSING_TOKEN"}, "does not reach", "Authorization"),
    ]:
        matrix_room.fail_next(401, body, path="/whoami")
        with needs_operator(cause, fix):
            await build(matrix_room, http).open()


async def test_a_domain_that_redirects_may_still_delegate(synapse, matrix_room, http):
    matrix_room.fail_next(301, headers={"Location": f"{synapse.url}/www"}, path="/versions")
    matrix_room.fail_next(200, {"m.homeserver": {"base_url": synapse.url}}, path="well-known")
    assert matrix_room.id in (await build(matrix_room, http).open()).address


async def test_a_kicked_bot_asks_to_be_invited_and_then_carries_on(matrix_room, http):
    adapter = await opened(matrix_room, http)
    receipt = await adapter.post(speech("前"))
    await matrix_room.kick()
    invite = f"/invite {matrix_room.bot.id}"
    with needs_operator("not in the room", invite):
        await adapter.post(speech("後"))
    with needs_operator("not in the room", invite):
        await adapter.edit(key(), receipt.ref, said("後"))
    with needs_operator("not in the room", invite):
        await adapter.open()
    await matrix_room.invite()
    await adapter.open()
    await adapter.edit(key(), receipt.ref, said("後"))
    assert await texts(matrix_room) == ["後"]


async def test_a_read_only_room_is_reported_without_posting(matrix_room, http):
    adapter = await opened(matrix_room, http)
    await matrix_room.set_levels(events_default=50)
    with needs_operator("may not post", "power level"):
        await build(matrix_room, http).open()
    assert matrix_room.sends == []
    with needs_operator("may not post", "power level"):
        await adapter.post(speech("はい"))
    await build(matrix_room, http, access_token=matrix_room.reader.token).open()


async def test_an_upgraded_room_is_reported(matrix_room, http):
    adapter = await opened(matrix_room, http)
    await matrix_room.reader.call("POST", f"{matrix_room.path}/upgrade", {"new_version": "11"})
    with needs_operator("upgraded", "new room"):
        await adapter.post(speech("はい"))


async def test_a_replaced_token_file_is_read_on_reopening(matrix_room, http, tmp_path):
    file = tmp_path / "token"
    file.write_text(matrix_room.bot.token, encoding="utf-8")
    adapter = await opened(matrix_room, http, access_token={"file": str(file)})
    await matrix_room.bot.call("POST", f"{V3}/logout", {})
    with needs_operator("access token", "log in again"):
        await adapter.post(speech("前"))
    file.write_text(await matrix_room.bot.log_in(), encoding="utf-8")
    await adapter.open()
    await adapter.post(speech("後"))
    assert await texts(matrix_room) == ["後"]
