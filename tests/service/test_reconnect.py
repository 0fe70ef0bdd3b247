import pytest

from mojiokoshi_relay.service.reconnect import (
    Backoff,
    Retry,
    Stop,
    after_error,
    after_refused_token,
)


@pytest.mark.parametrize(("chance", "share"), [(0, 1), (0.5, 0.75), (1, 0.5)])
def test_the_wait_doubles_to_thirty_seconds_less_jitter(chance, share):
    backoff = Backoff(lambda: chance)
    waits = [backoff.next_wait() for _ in range(2000)]
    assert waits[:8] == [seconds * share for seconds in (0.5, 1, 2, 4, 8, 16, 30, 30)]
    assert waits[-1] == 30 * share


def test_only_ten_seconds_past_welcome_reset_the_wait():
    backoff = Backoff(lambda: 0)
    assert [backoff.next_wait(lived) for lived in (0, 9.9, 9.9, 10, 0)] == [0.5, 1, 2, 0.5, 1]


@pytest.mark.parametrize("fatal", [True, False])
@pytest.mark.parametrize(
    ("code", "stop"),
    [
        ("unauthorized", Stop.UNAUTHORIZED),
        ("protocol_version_unsupported", Stop.PROTOCOL_VERSION_UNSUPPORTED),
        ("session_ended", Stop.ENDED),
        ("superseded", Stop.SUPERSEDED),
        ("quota_exceeded", Stop.QUOTA_EXCEEDED),
    ],
)
def test_these_codes_stop_whether_fatal_or_not(code, stop, fatal):
    assert after_error(code, fatal) is stop


@pytest.mark.parametrize("code", ["invalid_message", "rate_limited", "internal", "new_code"])
def test_other_codes_change_nothing_unless_fatal(code):
    assert after_error(code, fatal=False) is None


def test_other_fatal_codes():
    assert after_error("invalid_message", True) is Stop.INVALID_MESSAGE
    assert after_error("rate_limited", True).at_least_seconds == 30
    assert after_error("internal", True).at_least_seconds == 0
    assert after_error("new_code", True) == after_error("internal", True)


def test_an_expired_token_excuses_only_unauthorized():
    assert isinstance(after_error("unauthorized", True, token_expired=True), Retry)
    assert after_error("superseded", True, token_expired=True) is Stop.SUPERSEDED


@pytest.mark.parametrize(
    ("code", "stop"),
    [
        ("session_ended", Stop.ENDED),
        ("not_found", Stop.REFUSED),
        (None, Stop.REFUSED),
        ("quota_exceeded", Stop.QUOTA_EXCEEDED),
    ],
)
def test_a_refused_token(code, stop):
    assert after_refused_token(code) is stop
