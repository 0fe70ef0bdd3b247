"""Names a source's speakers, and excludes them."""

from mojiokoshi_relay.config.edit import Document, Edit
from mojiokoshi_relay.meeting.speakers import SpeakerRules, folded_name
from mojiokoshi_relay.settings import typed
from mojiokoshi_relay.settings.tables import (
    Table,
    listed_values,
    merge_entries,
    put,
    remove_entry,
    source_table,
)
from mojiokoshi_relay.util.translation import Text

_LONGEST_NAME = 100


def name_speaker(source: str, known: str, shown: str) -> Edit:
    speaker = typed.word(known, Text("Name or id in Discord"), _LONGEST_NAME)
    entry = {speaker: typed.word(shown, Text("Name to show"), _LONGEST_NAME)}

    def apply(document: Document) -> None:
        _keep_excluded(table := source_table(document, source), speaker)
        merge_entries(table.setdefault("speaker_names", {}), entry, folded_name)

    return apply


def unname_speaker(source: str, known: str) -> Edit:
    def apply(document: Document) -> None:
        _keep_excluded(table := source_table(document, source), known)
        remove_entry(table, "speaker_names", known, folded_name)

    return apply


def exclude_speaker(source: str, known: str, excluded: bool = True) -> Edit:
    speaker = typed.word(known, Text("Name or id in Discord"), _LONGEST_NAME) if excluded else known

    def apply(document: Document) -> None:
        table = source_table(document, source)
        listed = listed_values(table.get("exclude_speakers"))
        others = [each for each in listed if folded_name(str(each)) != folded_name(speaker)]
        if not excluded:
            put(table, "exclude_speakers", others)
        elif others == listed:
            table["exclude_speakers"] = [*listed, speaker]

    return apply


def _keep_excluded(source: Table, known: str) -> None:
    """Keeps a speaker excluded when the given name by which they are excluded changes."""
    listed = listed_values(source.get("exclude_speakers"))
    excluded = list(map(str, listed))
    names = {key: str(name) for key, name in source.get("speaker_names", {}).items()}
    with_names, without = SpeakerRules(excluded, names), SpeakerRules(excluded)
    if with_names.excludes(known, "") and not without.excludes(known, ""):
        source["exclude_speakers"] = [*listed, known]
