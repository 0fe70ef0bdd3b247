"""Cleans and checks what a person typed into a field."""

import re

from mojiokoshi_relay.config.glossary import LONGEST_WORD
from mojiokoshi_relay.settings import problems
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.text import caseless, clean, normalised, one_line
from mojiokoshi_relay.util.translation import Text

LONGEST_ANSWER = 8_000
MINUTES, DAYS = "分[間前]?|m|mins?|minutes?", "日間?|d|days?"
_MOST_LINES = 1_000
_NUMBER = r"-?(?:[0-9]{1,18}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5})(?:\.[0-9]+)?"
_SPOKEN_TIME = re.compile(r"(\d\d?)時(?:(\d\d?)分|(半))?")


def word(typed: str, what: str, most: int = LONGEST_WORD, optional: bool = False) -> str:
    """Gives the typed text as one clean line. `what` is the field's label, for errors."""
    if len(typed := typed.strip()) > most:
        raise problems.OVERLONG.mistake(what=what, most=most)
    if not (text := one_line(clean(typed))) and not optional:
        raise problems.LEFT_BLANK.mistake(what=what)
    return text


def lines(typed: str, what: str, most: int = _MOST_LINES) -> list[str]:
    """Gives one entry for each typed line or cell, without blank and repeated entries."""
    given = dict.fromkeys(filter(None, map(str.strip, re.split(r"[\r\n\t]+", typed))))
    if len(given) > most:
        raise problems.TOO_MANY.mistake(what=what, most=most)
    return list(filter(None, (word(each, what, optional=True) for each in given)))


def number(typed: str, what: str, unit: str = "") -> int | float:
    """Reads a number, which only a unit that matches the pattern `unit` may follow."""
    if not (found := re.fullmatch(rf"({_NUMBER})\s*(?:{unit})?", caseless(typed[:100]).strip())):
        raise problems.NOT_A_NUMBER.mistake(what=what)
    text = found[1].replace(",", "")
    return float(text) if "." in text else int(text)


def hours(typed: str) -> str:
    """Rewrites times such as 9時半から18時まで in typed days and hours as the config has them."""

    def clock_time(found: re.Match[str]) -> str:
        return f"{found[1]}:{30 if found[3] else int(found[2] or 0):02}"

    return _SPOKEN_TIME.sub(clock_time, typed).replace("から", "-").replace("まで", "")


def secret(typed: str, what: str) -> Secret:
    if len(typed) > LONGEST_ANSWER:
        raise problems.OVERLONG.mistake(what=what, most=LONGEST_ANSWER)
    if not typed.strip():
        raise problems.LEFT_BLANK.mistake(what=what)
    try:
        return Secret(Secret(typed).reveal())
    except FixNeeded:
        # That error's own wording would send the person to the config file.
        raise problems.ODD_SECRET.mistake(what=what) from None


def name(typed: str) -> str:
    """Gives a new source's or destination's name, in the form that a command would look for."""
    return word(normalised(word(typed, Text("Name"), 40)), Text("Name"))
