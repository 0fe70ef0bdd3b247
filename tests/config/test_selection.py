"""`match` and `hours`."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from mojiokoshi_relay.config.selection import Selection, parse_hours, parse_match
from mojiokoshi_relay.model.transcript import SessionInfo

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def session(started_at=None, title="", /, **fields):
    return SessionInfo(
        session_id="s",
        active=True,
        started_at=started_at,
        ended_at=None,
        title=title,
        fields=fields,
    )


def at(moment):
    day, time = moment.split()
    # 2024 began on a Monday.
    return datetime.fromisoformat(f"2024-01-0{DAYS.index(day) + 1}T{time}Z").timestamp()


@pytest.mark.parametrize(
    ("match", "fields", "wanted"),
    [
        ({"title": "定例"}, {"title": "定例"}, True),
        ({"title": "定例"}, {"title": "定例会議"}, False),
        ({"title": ["朝会", "定例*"]}, {"title": "定例会議"}, True),
        ({"title": "*定例"}, {"title": "定例会議"}, False),
        ({"title": "ﾁｰﾑＡ＊"}, {"title": " チームA 朝会"}, True),
        ({"title": "weekly"}, {"title": "Weekly"}, False),
        ({"title": "[開発] なぜ?"}, {"title": "[開発] なぜ?"}, True),
        ({"title": "[ab]?"}, {"title": "ax"}, False),
        ({"title": "*"}, {}, False),
        ({"title": "*"}, {"title": None}, False),
        ({"channel.id": 42}, {"channel": {"id": "42"}}, True),
        ({"channel": {"id": "42"}}, {"channel": {"id": 42}}, True),
        ({"channel": "*"}, {"channel": {"id": 42}}, False),
        ({"tags": "b"}, {"tags": ["a", "b"]}, True),
        ({"public": True}, {"public": True}, True),
        ({"title": "定例", "room": "A"}, {"title": "定例", "room": "B"}, False),
        ({}, {}, True),
    ],
)
def test_match(match, fields, wanted):
    objection = Selection(parse_match(match), [], UTC).objection(session(**fields), 0)
    assert (objection is None) == wanted


def test_title_matches_whatever_the_service_calls_it():
    selection = Selection(parse_match({"title": "定例"}), [], UTC)
    assert selection.objection(session(None, "定例", name="定例"), 0) is None


@pytest.mark.parametrize("match", ["定例", {"title": []}, {"title": [["a"]]}, {"title": 1.5}])
def test_a_match_that_cannot_be_meant_is_refused(match):
    with pytest.raises(ValueError, match="like"):
        parse_match(match)


@pytest.mark.parametrize(
    ("hours", "inside", "outside"),
    [
        ("Mon-Fri 09:25-10:00", "Mon 09:25,Fri 09:59:59", "Mon 09:24:59,Mon 10:00,Sat 09:30"),
        ("月〜金　９：２５～１０：００", "Mon 09:25,Fri 09:59", "Sat 09:30"),
        ("saturday, SUN", "Sat 00:00,Sun 23:59", "Fri 23:59,Mon 00:00"),
        ("火曜日・木曜", "Tue 12:00,Thu 12:00", "Wed 12:00"),
        ("Fri-Mon", "Sun 12:00,Mon 12:00", "Tue 12:00"),
        ("22:00 - 02:00", "Wed 22:00,Thu 01:59", "Thu 02:00,Thu 21:59"),
        ("Sun 22:00-02:00", "Sun 23:00,Mon 01:00", "Sun 01:00,Mon 23:00"),
        ("金 22:00-26:00", "Fri 23:00,Sat 01:59", "Fri 01:00,Sat 02:00"),
        ("Mon 00:00-24:00", "Mon 00:00,Mon 23:59", "Tue 00:00"),
    ],
)
def test_hours(hours, inside, outside):
    selection = Selection({}, [parse_hours(hours)], UTC)
    moments = [*inside.split(","), *outside.split(",")]
    wanted = [each for each in moments if selection.objection(session(at(each)), 0) is None]
    assert wanted == inside.split(",")


@pytest.mark.parametrize(
    "hours", ["", "9-10", "Mon-", "Funday", "09:60-10:00", "10:00-10:00", "25:00-26:00", "9:00"]
)
def test_hours_that_cannot_be_meant_are_refused(hours):
    with pytest.raises(ValueError, match=r"write hours|name the days|the start must"):
        parse_hours(hours)


def test_hours_are_of_the_start_in_the_destinations_zone():
    hours = [parse_hours("Sat"), parse_hours("Tue 08:00-09:00")]
    selection = Selection({}, hours, ZoneInfo("Asia/Tokyo"))
    assert selection.objection(session(at("Mon 23:30")), at("Tue 05:00")) is None
    assert selection.objection(session(), at("Mon 23:30")) is None
    objection = selection.objection(session(at("Tue 08:30")), 0)
    assert objection == "it started on Tue at 17:30, outside the hours"
