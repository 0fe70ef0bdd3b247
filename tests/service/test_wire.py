import io
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mojiokoshi_relay.model.transcript import Utterance
from mojiokoshi_relay.service import wire
from mojiokoshi_relay.service.frames import Ended, FrameReader, Welcomed
from mojiokoshi_relay.service.parsing import MOST_REPORTS
from tests.service.frames import SATO, START_SECONDS, TRACK, said, snapshot, utterance, welcome


class Wire:
    def __init__(self):
        self.problems = []
        self.reader = FrameReader(self.problems.append)

    def read(self, message, now=0):
        frame = message if isinstance(message, bytes) else json.dumps(message).encode()
        return self.reader.read(frame, now)


@pytest.fixture
def live():
    welcomed = Wire()
    welcomed.read(welcome())
    return welcomed


def test_a_final_becomes_speech_whatever_else_it_holds(live):
    speech = live.read(said(confidence=0.9, endedAt=None, trackId=None) | {"seq": 4})
    assert speech == Utterance("u1", 1, False, "s1", "佐藤", "内緒の話", START_SECONDS)
    assert live.read(said(stage="refined", revision=2)).refined
    assert live.problems == []


@pytest.mark.parametrize(
    ("given_time", "seconds", "relative"),
    [
        ("2026-04-01T10:00:00.250+09:00", START_SECONDS, False),
        ("2026-04-01t01:00:00.250000000z", START_SECONDS, False),
        (START_SECONDS * 1000, START_SECONDS, False),
        (0, 0, True),
        (28_800_500, 28_800.5, True),
    ],
)
def test_every_form_of_time(live, given_time, seconds, relative):
    speech = live.read(said(startedAt=given_time, endedAt=given_time))
    assert (speech.started_at, speech.ended_at, speech.relative) == (seconds, seconds, relative)


@pytest.mark.parametrize(
    "given_time", ["2026-04-01T01:00:00", "9999-01-01T00:00:00Z", 10**400, float("nan"), True, []]
)
def test_a_time_that_cannot_be_placed_is_rejected(live, given_time):
    assert live.read(said(startedAt=given_time)) is None
    assert len(live.problems) == 1


def test_an_unusable_end_does_not_cost_the_line(live):
    assert live.read(said(endedAt=1500)).ended_at is None
    assert live.read(said(endedAt="soon")).ended_at is None
    assert ["unreadable endedAt" in problem for problem in live.problems] == [True]


@pytest.mark.parametrize(
    ("message", "session_id"),
    [
        (welcome(recent=[utterance()]), "m1"),
        ({"session": {"sessionId": "m1"}, "snapshot": snapshot(recent=[utterance()])}, "m1"),
        (welcome(sessionId=None, session={"id": "m1"}, recent=[utterance()]), "m1"),
        (welcome(recent=None, snapshot={"recent": [utterance()], "tracks": None}), "m1"),
        (snapshot(recent=[utterance()]), None),
        (
            snapshot(
                speakers=[{"speakerId": None, "id": 7, "displayName": "佐藤"}],
                tracks=[{"id": "t1", "speakerId": 7}],
                recent=[utterance(speakerId=None, trackId="t1")],
            ),
            None,
        ),
    ],
)
def test_every_form_of_welcome(message, session_id):
    fresh = Wire()
    welcomed = fresh.read({"type": "welcome", **message})
    assert welcomed.session_id == session_id
    assert [speech.speaker for speech in welcomed.recent] == ["佐藤"]
    assert fresh.problems == []


def test_a_welcome_of_no_known_form_is_reported_and_still_welcomes():
    fresh = Wire()
    assert fresh.read({"type": "welcome", "state": {"people": []}}) == Welcomed(None, [])
    assert fresh.problems == [
        "welcome: missing speakers, tracks, recent; got {type: string, state: {people: array}}"
    ]


def test_errors_in_both_forms_and_the_end(live):
    body = {"code": "internal", "fatal": True}
    for message in (body, {"error": body}):
        found = live.read({"type": "error", **message})
        assert (found.code, found.fatal) == ("internal", True)
    assert live.read({"type": "session_ended"}) == Ended()


@pytest.mark.parametrize(
    "kind", ["pong", "speech_started", "speech_ended", "speaker_removed", "track_closed"]
)
def test_unused_messages_need_no_fields(live, kind):
    assert live.read({"type": kind}) is None
    assert live.problems == []


def test_a_name_outlives_leaving_and_reconnecting_but_follows_a_change(live):
    live.read({"type": "track_closed", "trackId": "t1"})
    live.read({"type": "speaker_removed", "speakerId": "s1"})
    live.read(welcome(speakers=[], tracks=[]))
    assert live.read(said(speakerId=None, trackId="t1")).speaker == "佐藤"
    live.read({"type": "speaker_upserted", "speaker": SATO | {"displayName": "さとう"}})
    assert live.read(said()).speaker == "さとう"


def test_speech_of_an_unknown_speaker_is_passed_on_and_reported(live):
    assert live.read(said(speakerId=None, userId="s1")).speaker_id == ""
    assert "missing speakerId" in live.problems[0]
    assert "userId: string" in live.problems[0]


def test_partials_only_date_the_line(live):
    assert live.read(welcome(recent=[utterance(stage="partial")]), now=10).recent == []
    assert live.read(said(stage="partial", revision=2), now=11) is None
    assert live.read(said(revision=3), now=12).first_seen_at == 10
    assert live.read(said(utteranceId="u2"), now=13).first_seen_at is None


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (b'{"type":"utterance","utterance":{"text":"\xe5\x86\x85', "not JSON"),
        (b"", "not JSON"),
        pytest.param(b"[" * 100_000, "not JSON", id="deep"),
        (["内緒"], "not an object; got array"),
        ({"text": "内緒"}, "missing type; got {text: string}"),
        ({"type": "caption", "text": "内緒"}, "caption: unknown message type"),
        ({"type": "内緒", "内緒": 1, "mjk_live_abc": 1}, "{type: string, ?: number, ?: number}"),
        ({"type": ["内緒"]}, "unknown message type"),
        ({"type": "utterance", "utterance": "内緒"}, "unreadable utterance"),
        (said(revision="内緒"), "unreadable utterance.revision"),
        (said(revision=2**63), "unreadable utterance.revision"),
        (said(revision=None), "missing utterance.revision"),
        (said(stage="内緒"), "unreadable utterance.stage"),
        (said(utteranceId="a\0b"), "unreadable utterance.utteranceId"),
        (said(stage="partial", utteranceId="u" * 257), "over 256 characters"),
        (said(text="内緒" * 50_001), "utterance.text is over 100,000 characters"),
        ({"type": "speaker_upserted", **SATO}, "speaker_upserted: missing speaker"),
        ({"type": "error", "message": "内緒"}, "error: missing code"),
    ],
)
def test_a_bad_message_costs_only_itself_and_no_value_is_quoted(live, message, expected):
    assert live.read(message) is None
    [problem] = live.problems
    assert expected in problem
    assert "内緒" not in problem
    assert live.read(said()).speaker == "佐藤"


def test_the_report_names_the_type_the_field_and_what_arrived(live):
    live.read({"type": "track_opened", "track": {"ssrc": 4, "muted": False, "user": {"id": "x"}}})
    assert live.problems == [
        "track_opened: missing track.trackId; "
        "got {type: string, track: {ssrc: number, muted: boolean, user: object}}"
    ]


@pytest.mark.parametrize("damage", [b"\\ud83d", b"\xff"])
def test_invalid_unicode_costs_one_character(live, damage):
    frame = json.dumps(welcome(recent=[utterance(text="a?b😀"), utterance()])).encode()
    welcomed = live.read(frame.replace(b"?", damage))
    assert [speech.text for speech in welcomed.recent] == ["a\ufffdb😀", "内緒の話"]
    assert len(live.problems) == 1


def test_a_bad_part_of_a_welcome_costs_only_itself():
    fresh = Wire()
    recent = [None, utterance(text=None), utterance(utteranceId="u2")]
    welcomed = fresh.read(welcome(speakers=[{}, SATO], tracks="none", recent=recent))
    assert [(each.utterance_id, each.speaker) for each in welcomed.recent] == [("u2", "佐藤")]
    assert len(fresh.problems) == 4


def test_one_message_cannot_flood_the_log(live):
    live.read(welcome(recent=[{f"key{n}": 1 for n in range(99)}] * 500))
    assert len(live.problems) == MOST_REPORTS
    assert max(map(len, live.problems)) < 1000


def test_a_long_name_is_cut(live):
    live.read({"type": "speaker_upserted", "speaker": SATO | {"displayName": "あ" * 5000}})
    assert len(live.read(said()).speaker) == wire.MOST_NAME_CHARACTERS


def test_state_stops_growing_and_keeps_whoever_still_speaks(live):
    def size_after(numbers):
        for n in numbers:
            live.read({"type": "speaker_upserted", "speaker": SATO | {"speakerId": f"s{n}"}})
            live.read({"type": "track_opened", "track": TRACK | {"trackId": f"t{n}"}})
            live.read(said(stage="partial", utteranceId=f"u{n}"))
            assert live.read(said(speakerId=None, trackId="t1")).speaker == "佐藤"
        # Without the memo, which would make the size depend on which strings are shared.
        pickler = pickle.Pickler(file := io.BytesIO())
        pickler.fast = True
        pickler.dump(live.reader)
        return file.tell()

    assert size_after(range(10_000, 11_500)) >= size_after(range(20_000, 23_000)) * 0.99


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(st.sampled_from([*utterance(), "endedAt", "trackId", *welcome()]), ANY_JSON)
def test_no_value_in_any_field_raises(field, value):
    fresh = Wire()
    fresh.read(welcome(**{field: value}))
    fresh.read(welcome(recent=[utterance(**{field: value})]))
    if speech := fresh.read(said(**{field: value})):
        (speech.text + speech.speaker_id + speech.utterance_id).encode()
