"""What a line says once people have had their say: corrections, replacements, marks, erasure."""

from collections.abc import Iterator, Mapping, Sequence

from mojiokoshi_relay.meeting.replacements import Replacements, Vocabulary
from mojiokoshi_relay.meeting.speakers import erased, speaker_key
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.transcript import Corrections, Line, Pause, Session
from mojiokoshi_relay.util.text import folded

# A replacement that changes more lines than this waits for spare budget.
_FEW_LINES = 5


class SourceWords:
    """A source's `glossary` and `mark_words`."""

    def __init__(self, glossary: Mapping[str, str], mark_words: Mapping[str, str]) -> None:
        self.glossary, self.replacements = glossary, Replacements(glossary)
        self.mark_words = Vocabulary(mark_words)


class Corrector:
    """One meeting's. It does no I/O, and changes nothing but the session that it is given."""

    def __init__(self, session: Session, words: SourceWords) -> None:
        self._session, self._words = session, words
        self._merge_replacements()

    def applied(self, line: Line) -> Line:
        """The line as it may be kept and shown."""
        if line.erased:
            return line
        if (own := self._session.corrections) and (
            own.all_erased or speaker_key(line.speaker_id, line.display_name) in own.erased_speakers
        ):
            return erased(line)
        heard = line.heard_text
        text = line.text if line.corrected else self._replacements.applied(heard)
        mark = line.mark if line.marked_by_hand else self._words.mark_words.opening(text)
        kept = heard if line.corrected or text != heard else None
        if (text, kept, mark) == (line.text, line.heard, line.mark):
            return line
        return line._replace(text=text, heard=kept, mark=mark)

    def make(self, change: Change, lines: Sequence[Line], pauses: Sequence[Pause]) -> list[Line]:
        """Gives the lines that it changes, as they become."""
        session = self._session
        if change.kind == "pause":
            # They stay as they are. A new change number has each destination look at them again.
            own = [pause for pause in pauses if pause.key == change.pause]
            covered = (x for x in lines if any(pause.withholds(session, x) for pause in own))
            changed = [line for line in covered if not line.erased]
            session.corrections = session.corrections or (Corrections() if changed else None)
        else:
            session.corrections = session.corrections or Corrections()
            self._note(change, session.corrections)
            changed = list(self._changed(change, lines))
        in_bulk = change.kind == "replace" and len(changed) > _FEW_LINES
        return [line._replace(in_bulk=in_bulk) for line in changed]

    def _note(self, change: Change, own: Corrections) -> None:
        if change.kind == "replace":
            entries = own.replacements.items()
            own.replacements = {a: b for a, b in entries if folded(a) != folded(change.old)}
            if change.text is not None:
                own.replacements[change.old] = change.text
        own.erased_speakers = sorted({*own.erased_speakers, *change.speakers})
        if change.whole:
            own.all_erased, own.replacements = True, {}
            self._session.title, self._session.excluded_ids[:] = "", []
        self._merge_replacements()

    def _changed(self, change: Change, lines: Sequence[Line]) -> Iterator[Line]:
        for line in lines:
            named = line.utterance_id in change.lines
            if change.kind == "erase":
                # One that is erased already is tried again at each destination.
                speaker = speaker_key(line.speaker_id, line.display_name)
                if named or change.whole or speaker in change.speakers:
                    yield erased(line)._replace(corrected=True)
            elif not line.erased and (named or change.kind == "replace"):
                new = self.applied(_with(change, line))
                if new != line:
                    yield new

    def _merge_replacements(self) -> None:
        own, words = self._session.corrections, self._words
        merges = own and own.replacements
        self._replacements = Replacements(words.glossary, merges) if merges else words.replacements


def _with(change: Change, line: Line) -> Line:
    if change.kind == "mark":
        return line._replace(mark=change.text or "", marked_by_hand=True)
    if change.kind == "correct":
        text, heard = change.text or line.heard_text, line.heard_text
        return line._replace(text=text, heard=heard, corrected=change.text is not None)
    return line
