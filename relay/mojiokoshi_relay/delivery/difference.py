"""Compares one line with the parts that show it, and names the first thing to put right."""

from collections.abc import Sequence
from typing import NamedTuple

from mojiokoshi_relay.model.messages import Message, Part, State
from mojiokoshi_relay.util.wording import Words


class Difference(NamedTuple):
    message: Message | None
    """The message to edit, or None if a new part is needed."""
    offset: int = 0
    """Where in the line's text that part starts. At the text's end, the part is to be removed."""
    generation: int = 0
    piece: int = 0


def mark(words: Words, offset: int, generation: int, text: str) -> str:
    if offset:
        return words.continued
    if generation:
        return words.corrected + ("" if text else words.retracted)
    return ""


def compare(
    text: str, speaker: str, shown: Sequence[tuple[Message, Part]], words: Words
) -> Difference | None:
    """None if the parts show exactly `text`."""
    if not shown:
        return Difference(None) if text else None
    generation = max(part.generation for _, part in shown)
    current = [held for held in shown if held[1].generation == generation]
    current.sort(key=lambda held: held[1].piece)
    offset = 0
    for message, part in current:
        end = offset + len(part.text)
        if (
            part.doubt
            # A new name alone is not worth posting the line again.
            or (part.speaker != speaker and message.state is not State.LOCKED)
            or part.mark != mark(words, offset, generation, text)
            or not text.startswith(part.text, offset)
            or (end < len(text) and not part.cut)
        ):
            if message.state is State.LOCKED:
                return Difference(None, 0, generation + 1)
            return Difference(message, offset, generation, part.piece)
        offset = end
    if offset < len(text):
        return Difference(None, offset, generation, current[-1][1].piece + 1)
    for message, part in shown:
        if part.generation < generation and message.state is State.OPEN:
            return Difference(message, len(text), part.generation, part.piece)
    return None
