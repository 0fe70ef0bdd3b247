"""Which sessions a destination wants: `match` and `hours`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from mojiokoshi_relay.model.transcript import SessionInfo
from mojiokoshi_relay.util.text import normalised
from mojiokoshi_relay.util.translation import Text, joined

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {
    spelling: number
    for number, (name, kanji) in enumerate(zip(_DAY_NAMES, "月火水木金土日", strict=True))
    for spelling in (name, name[:3], kanji, f"{kanji}曜", f"{kanji}曜日")
}
_SHORT_DAYS = (
    Text("Mon"),
    Text("Tue"),
    Text("Wed"),
    Text("Thu"),
    Text("Fri"),
    Text("Sat"),
    Text("Sun"),
)
_DASH = re.compile(r"\s*[-‐–—−ー〜~]\s*")
_HOURS = re.compile(r"(?P<days>\D*?)\s*(?:(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d))?")
_DAY_MINUTES = 24 * 60


class Hours(NamedTuple):
    """A span on each of `days`, in minutes after midnight. `end` may lie in the next day."""

    days: frozenset[int]
    start: int
    end: int

    def contain(self, moment: datetime) -> bool:
        minute = moment.hour * 60 + moment.minute
        return any(
            (moment.weekday() - back) % 7 in self.days
            and self.start <= minute + back * _DAY_MINUTES < self.end
            for back in (0, 1)
        )


def parse_hours(given: object) -> Hours:
    # Long runs of spaces would make the patterns crawl.
    text = " ".join(normalised(str(given)).lower().split())
    found = _HOURS.fullmatch(_DASH.sub("-", text))
    if not found or not found[0]:
        raise ValueError(Text('write hours like "Mon-Fri 09:25-10:00", "Sat,Sun" or "22:00-02:00"'))
    days = frozenset(_days(found["days"]) if found["days"] else range(7))
    if found[2] is None:
        return Hours(days, 0, _DAY_MINUTES)
    start, end = (int(found[at]) * 60 + int(found[at + 1]) for at in (2, 4))
    if start >= _DAY_MINUTES or end > start + _DAY_MINUTES or start == end:
        raise ValueError(Text("the start must be before 24:00, and the end within a day after it"))
    return Hours(days, start, end if end > start else end + _DAY_MINUTES)


def parse_match(given: object) -> dict[str, list[str]]:
    if not isinstance(given, Mapping):
        raise ValueError(Text('write it as a table, like {{ title = ["Weekly*"] }}'))
    patterns, wrong = {}, []
    for path, value in flattened(given):
        values = value if isinstance(value, list) else [value]
        if not values or not all(isinstance(each, str | int) for each in values):
            wrong.append(path)
        # Only * is a wildcard, so [ and ? are escaped.
        patterns[path] = [re.sub(r"[\[?]", r"[\g<0>]", _spelled(each)) for each in values]
    if names := joined(Text(" and "), wrong):
        raise ValueError(
            Text('give {names} one value or a list of them, like ["Weekly*"]', names=names)
        )
    return patterns


def flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Gives each value of a nested mapping, with its dotted path."""
    for key, value in fields.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


@dataclass(frozen=True)
class Selection:
    match: Mapping[str, Sequence[str]]
    hours: Sequence[Hours]
    zone: tzinfo

    def objection(self, session: SessionInfo, now: float) -> str | None:
        """Says why the session is not wanted, or gives None if it is."""
        fields = {"title": session.title or None, **dict(flattened(session.fields))}
        for path, patterns in self.match.items():
            name = Text("title") if path == "title" else path
            if (value := fields.get(path)) is None:
                return Text("it has no {field} to match", field=name)
            values = map(_spelled, value if isinstance(value, list) else [value])
            if not any(fnmatchcase(each, pattern) for each in values for pattern in patterns):
                return Text("its {field} does not match", field=name)
        start = datetime.fromtimestamp(session.started_at or now, self.zone)
        if self.hours and not any(hours.contain(start) for hours in self.hours):
            day, time = _SHORT_DAYS[start.weekday()], f"{start:%H:%M}"
            return Text("it started on {day} at {time}, outside the hours", day=day, time=time)
        return None


def objections_to_link(
    selections: Mapping[str, Selection], title: str, started_at: float
) -> dict[str, str | None]:
    """Gives each destination's objection. A link has no session fields, so only a title matches."""
    session = SessionInfo("", True, started_at, None, title, {})
    return {name: each.objection(session, started_at) for name, each in selections.items()}


def _spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else normalised(str(value))


def _days(text: str) -> Iterator[int]:
    for span in re.findall(r"[^\s,、・]+", text):
        first, dash, last = span.partition("-")
        if first not in _DAYS or (dash and last not in _DAYS):
            raise ValueError(
                Text("name the days as Mon, Tue, Wed, Thu, Fri, Sat, Sun, or 月 to 日")
            )
        length = (_DAYS[last or first] - _DAYS[first]) % 7 + 1
        yield from ((_DAYS[first] + step) % 7 for step in range(length))
