"""Why a login was refused. The words are those of the Matrix Authentication Service."""

import pytest

from mojiokoshi_adapters.matrix import MatrixAdapter
from mojiokoshi_relay.adapter import Secret
from tests.adapters.person import Person


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("Invalid username/password", "wrong user name or password"),
        ("Login denied by the policy enforced by this service", "a policy of the homeserver"),
        ("You have reached your hard device limit.", "as many devices"),
        (None, "if the user name and password are right"),
    ],
)
async def test_a_refused_login_is_given_its_own_cause(matrix_room, http, words, advice):
    bot, body = matrix_room.bot, {"errcode": "M_FORBIDDEN", "error": words}
    matrix_room.fail_next(403, body, path="/login", about="m.login.password")
    tries = ("password", bot.id, Secret(bot.password)) * 2
    person = Person("en", matrix_room.settings()["homeserver"], *tries, matrix_room.alias)
    await MatrixAdapter.interview(person, http)
    (refusal,) = (each for each in person.seen if each.startswith("Could not sign in"))
    assert advice in refusal
    assert not words or words not in refusal
