"""Draws lag over one meeting. Only times go into the file, never speech."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bench.simulation import Talk

_TICKS = {0.1: "0.1 s", 1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h"}
# Text stays text and ids are fixed, so the file is small and changes only with its figures.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "lag", "font.size": 9}


def draw(platforms: Mapping[str, tuple[Talk, Talk]], file: Path) -> None:
    """Each platform gives the relay's run and the baseline's."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(8, 3), layout="constrained")
        panels = figure.subplots(1, len(platforms), sharey=True)
        for panel, (name, (ours, baseline)) in zip(panels, platforms.items(), strict=True):
            panel.plot(*_by_minute(baseline), "--", color="#d55e00", label="a request per revision")
            panel.plot(*_by_minute(ours), color="#0072b2", label="this relay")
            panel.set(title=name, xlabel="minute of the meeting", yscale="log")
            panel.set_yticks(list(_TICKS), list(_TICKS.values()))
            panel.minorticks_off()
            panel.grid(axis="y", color="#e5e5e5")
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].set_ylabel("slowest line of each minute")
        panels[0].legend(loc="upper left", frameon=False)
        figure.savefig(file, metadata={"Date": None, "Creator": None})


def _by_minute(talk: Talk) -> tuple[list[int], list[float]]:
    slowest: dict[int, float] = defaultdict(float)
    for utterance, lag in zip(talk.utterances, talk.line_lags(), strict=True):
        minute = int(utterance.final_at // 60)
        slowest[minute] = max(slowest[minute], lag)
    minutes = sorted(slowest)
    return minutes, [slowest[minute] for minute in minutes]
