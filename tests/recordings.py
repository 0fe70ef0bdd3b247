"""Real meetings, as turns to play. Where they are absent, the project's own sample stands in."""

import json
import random

from mojiokoshi_relay.demo.sample import SAMPLE, Turn
from tests.platforms.base import SHARED

REFINED_SHARE = 0.7


def turns(name, seed=0):
    """Each text is numbered, so that equal lines can be told apart."""
    rng = random.Random(seed)
    return [
        Turn(
            start,
            end,
            speaker,
            f"[{number}] {text}",
            f"[{number}*] {text}" if rng.random() < REFINED_SHARE else None,
            rng.uniform(2, 8),
        )
        for number, (start, end, speaker, text) in enumerate(_rows(name))
    ]


def as_shown(turns):
    return sorted(f"{turn.speaker}: {_one_line(turn.refined or turn.text)}" for turn in turns)


def _rows(name):
    file = SHARED / "meetings" / f"{name}.jsonl"
    if file.exists():
        rows = map(json.loads, file.read_text(encoding="utf-8").splitlines())
        return [(row["start"], row["end"], row["speaker"], row["text"]) for row in rows]
    return [
        (turn.start + 42 * lap, turn.end + 42 * lap, turn.speaker, turn.text)
        for lap in range(8)
        for turn in SAMPLE
    ]


def _one_line(text):
    return " ".join(filter(None, map(str.strip, text.splitlines())))
