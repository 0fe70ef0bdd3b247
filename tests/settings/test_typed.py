"""Numbers, durations and times, as people type them."""

import pytest

from mojiokoshi_relay.settings import destinations, general, typed
from mojiokoshi_relay.util.errors import UsageError


@pytest.mark.parametrize("given", ["３分", "3分間", "3 分前", "3min", "3 Minutes", "\u3000３ "])
def test_minutes_may_have_their_unit(given):
    assert typed.number(given, "", typed.MINUTES) == 3


@pytest.mark.parametrize("given", ["3時間", "3日", "分", "nan", "1e1", "1,5", "0,500", "3分3"])
def test_another_unit_or_a_doubtful_number_is_refused(given):
    with pytest.raises(UsageError):
        typed.number(given, "", typed.MINUTES)


@pytest.mark.parametrize(("given", "days"), [("３日間", 3), ("3 days", 3), ("１，０００日", 1000)])
def test_the_days_to_keep_may_have_their_unit(given, days):
    general.set_keys({"retention_days": given})(document := {})
    assert document == {"retention_days": days}


@pytest.mark.parametrize(
    ("given", "saved"),
    [("月〜金 9時〜18時", "月〜金 9:00〜18:00"), ("土 9時半から10時5分まで", "土 9:30-10:05")],
)
def test_hours_may_be_written_as_they_are_said(given, saved):
    destinations.select("out", {"hours": given})(document := {"destinations": {"out": {}}})
    assert document["destinations"]["out"]["hours"] == [saved]
