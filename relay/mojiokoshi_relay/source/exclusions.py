"""The exclusions as a running relay knows them, so that no line waits for the store."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.meeting.exclusions import Sources
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.meeting.speakers import SpeakerRules
from mojiokoshi_relay.model.exclusions import Fact, Kind, Known
from mojiokoshi_relay.store import exclusions
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.waiting import Spawn


class Exclusions:
    def __init__(self, store: Store, loaded: Mapping[int, Meeting], spawn: Spawn) -> None:
        self.sources = Sources({}, {})
        """The sources of the config that was last applied."""
        self._store, self._loaded, self._spawn, self._known = store, loaded, spawn, Known()
        self._rules: WeakKeyDictionary[SpeakerRules, tuple[str, Sources]] = WeakKeyDictionary()

    def rules(self, source: str, keys: SourceKeys) -> SpeakerRules:
        """Gives a source's speaker rules, which follow the store for as long as they are in use."""
        key_digest = self.sources.key_digests.get(source, "")

        def keep(entry: int, speaker_id: str) -> None:
            fact = Fact(source, key_digest, entry, Kind.MATCHED, speaker_id)
            self._store.submit(exclusions.add, fact)

        rules = SpeakerRules(keys.exclude_speakers, keys.speaker_names, keep)
        self._rules[rules] = source, self.sources
        self._follow(rules)
        return rules

    def replace(self, known: Known) -> None:
        """Adopts the stored exclusions. Unfinished meetings erase whoever is newly excluded."""
        if known == self._known:
            return
        self._known = known
        for rules in list(self._rules):
            self._follow(rules)
        for meeting in list(self._loaded.values()):
            meeting.needs_review |= meeting.speakers.note_again()
            if meeting.needs_review and not meeting.is_finished:
                self._spawn(meeting.review())

    def _follow(self, rules: SpeakerRules) -> None:
        source, at_first = self._rules[rules]
        # A source that is being renamed listens on under its old name for a moment.
        sources = self.sources if source in self.sources.keys else at_first
        if source in sources.keys:
            rules.follow([sources.in_force(source, self._known)])
