"""What people paste, the questions of `init`, and the set-up pages."""

import ast
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from mojiokoshi_adapters import matrix
from mojiokoshi_adapters.matrix import MatrixAdapter
from mojiokoshi_adapters.matrix.settings import RoomAddress, parse_homeserver, parse_room
from mojiokoshi_relay.adapter import Secret
from mojiokoshi_relay.util.translation import template_in
from tests.adapters.person import Person
from tests.platforms.matrix_use import opened

GOOD = {"homeserver": "example.org", "access_token": "token", "room": "#a:example.org"}


@pytest.mark.parametrize(
    ("pasted", "name", "via"),
    [
        ("\u3000#議事録:example.org ", "#議事録:example.org", ()),
        ("＃a：example.org", "#a:example.org", ()),
        ("!AbC-_1", "!AbC-_1", ()),
        ("!a:example.org:8448", "!a:example.org:8448", ()),
        ("https://matrix.to/#/#a:example.org", "#a:example.org", ()),
        ("matrix.to/#/%23a%3Aexample.org", "#a:example.org", ()),
        ("https://matrix.to/#/!a/$event?via=b.org&via=c.org", "!a", ("b.org", "c.org")),
        ("https://app.element.io/#/room/#a:example.org", "#a:example.org", ()),
        ("matrix:r/a:example.org", "#a:example.org", ()),
        ("matrix:roomid/a?via=b.org", "!a", ("b.org",)),
    ],
)
def test_room_spellings(pasted, name, via):
    assert parse_room(pasted) == RoomAddress(name, via)


@pytest.mark.parametrize(
    ("pasted", "base"),
    [
        (" Matrix.Example.org/ ", "https://matrix.example.org"),
        ("example.org:8448", "https://example.org:8448"),
        ("https://example.org/chat/_matrix/client/v3", "https://example.org/chat"),
        ("localhost:8008", "http://localhost:8008"),
        ("[::1]:8008", "http://[::1]:8008"),
    ],
)
def test_homeserver_spellings(pasted, base):
    assert parse_homeserver(pasted) == base


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("room", "minutes"),
        ("room", "#minutes"),
        ("room", "https://matrix.to/#/@aoi:example.org"),
        ("homeserver", ""),
        ("homeserver", "ftp://example.org"),
        ("homeserver", "https://user:password@example.org"),
        ("homeserver", "example.org:port"),
        ("homeserver", "example..org"),
    ],
)
def test_a_bad_setting_is_answered_with_an_example(name, value):
    with pytest.raises(ValidationError) as caught:
        MatrixAdapter.Settings(**GOOD | {name: value})
    (error,) = caught.value.errors()
    assert error["loc"] == (name,)
    assert "example.org" in error["msg"]


async def test_init_logs_in_once_and_offers_the_usable_rooms(synapse, http):
    room = await synapse.room(joined=False)
    bot = room.bot
    joined = await synapse.room(bot=bot)
    encrypted = await synapse.room(bot=bot, encrypted=True)
    upgraded = await synapse.room(bot=bot)
    await upgraded.set_state("m.room.tombstone", {"replacement_room": room.id, "body": ""})
    person = Person(
        "ja",
        room.settings()["homeserver"],
        *("パスワード", bot.id, Secret("mistyped")),
        *("パスワード", bot.id.partition(":")[0], Secret(bot.password)),
        room.alias,
    )
    settings = await MatrixAdapter.interview(person, http)

    seen = "\n".join(person.seen)
    assert "パスワードが違います" in seen
    assert joined.alias in seen
    assert encrypted.alias in seen
    assert upgraded.alias not in seen
    token = settings["access_token"].reveal()
    assert token not in seen
    assert bot.password not in seen + token + repr(settings)
    assert not any(b"refresh_token" in request.body for request in room.requests)
    channel = await MatrixAdapter(MatrixAdapter.Settings(**settings), http).open()
    assert channel.address == f"{bot.id} {room.id}"


async def test_init_takes_a_token_and_asks_again_after_each_mistake(synapse, matrix_room, http):
    bot = matrix_room.bot
    matrix_room.fail_next(429, {"retry_after_ms": 200_000}, after=1, path="/login")
    matrix_room.fail_next(400, {"errcode": "M_UNKNOWN"}, after=1, path="/login")
    person = Person(
        "en",
        *("not an address", f"{synapse.url}/chat", matrix_room.settings()["homeserver"]),
        *("password", bot.id, Secret(bot.password), "Try again"),
        *("token", Secret("wrong"), "token", Secret(bot.token)),
        *("Another room", "minutes", matrix_room.alias),
    )
    settings = await MatrixAdapter.interview(person, http)
    assert settings["access_token"].reveal() == bot.token
    assert settings["room"] == matrix_room.alias
    for advice in "Wait 4 min", "ask its admin", "does not accept the access token", "Share link":
        assert advice in "\n".join(person.seen)


@pytest.mark.parametrize(
    ("status", "body"),
    [(404, {"errcode": "M_UNRECOGNIZED"}), (200, {"flows": [{"type": "m.login.sso"}]})],
)
async def test_init_asks_no_password_where_none_is_taken(matrix_room, http, status, body):
    matrix_room.fail_next(status, body, path="/login")
    token = matrix_room.bot.token
    person = Person("en", matrix_room.settings()["homeserver"], Secret(token), matrix_room.alias)
    assert (await MatrixAdapter.interview(person, http))["access_token"].reveal() == token
    assert "takes no passwords" in person.seen[1]


async def test_init_offers_a_login_in_place_of_another_apps_token(synapse, matrix_room, http):
    bot, homeserver = matrix_room.bot, matrix_room.settings()["homeserver"]
    theirs = (await synapse.app(bot)).user.token
    pasting = homeserver, "Paste", Secret(theirs)
    person = Person("en", *pasting, "Keep this token", matrix_room.alias)
    assert (await MatrixAdapter.interview(person, http))["access_token"].reveal() == theirs

    person = Person("en", *pasting, "password", bot.id, Secret(bot.password), matrix_room.alias)
    own = (await MatrixAdapter.interview(person, http))["access_token"].reveal()
    await matrix_room.encrypt()
    await opened(matrix_room, http, store={}, access_token=own)
    # For a second room, the relay's own token is taken without a question.
    person = Person("en", homeserver, "Paste", Secret(own), matrix_room.alias)
    assert (await MatrixAdapter.interview(person, http))["access_token"].reveal() == own


async def test_init_warns_of_a_token_that_will_expire(matrix_room, http):
    bot, homeserver = matrix_room.bot, matrix_room.settings()["homeserver"]
    login = {"access_token": bot.token, "expires_in_ms": 300_000}
    matrix_room.fail_next(200, login, after=1, path="/login")
    person = Person("en", homeserver, "password", bot.id, Secret(bot.password), matrix_room.alias)
    await MatrixAdapter.interview(person, http)
    assert "will expire" in "\n".join(person.seen)

    matrix_room.fail_next(200, {"user_id": bot.id, "device_id": "A"}, path="/whoami")
    person = Person("en", homeserver, "token", Secret("mat_abc"), "Another", matrix_room.alias)
    await MatrixAdapter.interview(person, http)
    assert "will expire" in "\n".join(person.seen)


@pytest.mark.parametrize("name", ["営業\u3000議事録", ""])
async def test_a_room_keeps_the_name_by_which_it_was_picked(matrix_room, http, name):
    await matrix_room.set_state("m.room.name", {"name": name})
    picked = name.replace("\u3000", " ") or matrix_room.alias
    homeserver, token = matrix_room.settings()["homeserver"], Secret(matrix_room.bot.token)
    settings = await MatrixAdapter.interview(Person("en", homeserver, "Paste", token, picked), http)
    channel = await MatrixAdapter(MatrixAdapter.Settings(**settings), http).open()
    assert channel.name.startswith(f"{picked} as ")


@pytest.mark.parametrize(("page", "language"), [("matrix.md", "en"), ("ja/matrix.md", "ja")])
def test_the_page_lists_every_setting_and_every_error_that_needs_a_person(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    causes = [
        words.strip()
        for file in Path(matrix.__file__).parent.rglob("*.py")
        for call in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "NeedsOperator"
        if ast.unparse(call.args[0]).startswith("Text(")
        for words in re.split(r"{\w+}|（.*?）", template_in(call.args[0].args[0].value, language))
    ]
    settings = [f"| `{name}` |" for name in MatrixAdapter.Settings.model_fields]
    assert causes
    assert [words for words in causes + settings if words not in text] == []
