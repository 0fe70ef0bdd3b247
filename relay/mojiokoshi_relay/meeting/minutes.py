"""How a line reads with its marks, and the minutes that a meeting's marks make. Pure."""

from collections.abc import Iterable, Sequence

from mojiokoshi_relay.model.transcript import MARKS, Line
from mojiokoshi_relay.util.text import one_line
from mojiokoshi_relay.util.wording import Words

CORRECTED = " ✎"


def as_shown(line: Line, words: Words) -> str:
    if not (line.text and (line.mark or line.corrected)):
        return line.text
    return words.marks.get(line.mark, "") + line.text + CORRECTED * line.corrected


def in_one_line(line: Line, words: Words) -> str:
    return one_line(as_shown(line, words))


def marked(lines: Iterable[Line]) -> list[Line]:
    """Gives the marked lines: each agenda item, followed by its decisions and then its actions."""
    items: list[list[Line]] = [[]]
    for line in lines:
        if line.mark == "agenda":
            items.append([line])
        elif line.mark:
            items[-1].append(line)
    return [line for item in items for line in sorted(item, key=lambda x: MARKS.index(x.mark))]


def speakers(lines: Sequence[Line], words: Words) -> list[str]:
    """Gives the speakers' names. A speaker whose name changed is listed once, by the newest."""
    latest = {line.speaker_id or line.speaker: line.speaker for line in lines if line.speaker}
    each = (latest.get(line.speaker_id or line.speaker, words.unnamed) for line in lines)
    return list(dict.fromkeys(each))
