"""A source's glossary, mark words and speakers."""

from collections.abc import Callable, Iterable, Mapping

from mojiokoshi_relay.app.changes.corrections import Quote
from mojiokoshi_relay.app.settings import problems, typed
from mojiokoshi_relay.app.settings.tables import Table, listed_values, put, source_table
from mojiokoshi_relay.config.edit import Document, Edit
from mojiokoshi_relay.config.glossary import MOST_ENTRIES, parse_glossary
from mojiokoshi_relay.meeting.speakers import SpeakerRules, folded_name
from mojiokoshi_relay.model.transcript import MARKS
from mojiokoshi_relay.util.text import clean, folded, one_line, searchable
from mojiokoshi_relay.util.translation import Text

_LONGEST_NAME = 100


def glossary_entries(given: Mapping[str, str]) -> dict[str, str]:
    heard, meant = Text("As it is heard"), Text("As it is meant")
    return {
        typed.word(old, heard): typed.word(new, meant, optional=True) for old, new in given.items()
    }


def meanings(document: Document, source: str, words: Iterable[str]) -> dict[str, str]:
    """What the glossary makes of those of `words` that it has."""
    glossary = parse_glossary(source_table(document, source).get("glossary", {}))
    known = {folded(old): new for old, new in glossary.items()}
    return {word: known[key] for word in words if (key := folded(word)) in known}


def add_to_glossary(source: str, entries: Mapping[str, str]) -> Edit:
    """A word that it has already gets the new meaning. An empty meaning drops the word."""
    cleaned = glossary_entries(entries)

    def apply(document: Document) -> None:
        glossary = source_table(document, source).setdefault("glossary", {})
        _merge(glossary, cleaned, _folded_word)
        if len(glossary) > MOST_ENTRIES:
            raise problems.TOO_MANY.mistake(what=Text("Glossary"), most=MOST_ENTRIES)

    return apply


def remove_from_glossary(source: str, old: str) -> Edit:
    return lambda document: _remove(source_table(document, source), "glossary", old, _folded_word)


def take_back(quotes: Iterable[Quote]) -> Edit:
    """Each entry becomes what it was before its replacement, unless it has been changed since."""

    def apply(document: Document) -> None:
        for source, old, new, former in quotes:
            if meanings(document, source, [old]).get(old) != new:
                continue
            if former is None:
                remove_from_glossary(source, old)(document)
            else:
                add_to_glossary(source, {old: former})(document)

    return apply


def found_in(glossary: Mapping[str, str], sought: str) -> list[tuple[str, str]]:
    """The newest first."""
    part = searchable(sought.strip())
    return [x for x in reversed(list(glossary.items())) if part in searchable("\n".join(x))]


def set_mark_words(source: str, form: Mapping[str, str]) -> Edit:
    """`form` has each mark's words, one a line."""
    marks: dict[str, str] = {}
    words: dict[str, list[str]] = {mark: [] for mark in MARKS}
    for mark in MARKS:
        for word in typed.lines(form.get(mark, ""), Text("Mark words"), MOST_ENTRIES):
            if folded(word) not in marks:
                words[mark].append(word)
            if marks.setdefault(folded(word), mark) != mark:
                raise problems.TWO_MARKS.mistake(word=word)

    def apply(document: Document) -> None:
        table = source_table(document, source)
        for mark in MARKS:
            put(table.setdefault("mark_words", {}), mark, words[mark])
        put(table, "mark_words", table["mark_words"])

    return apply


def name_speaker(source: str, known: str, shown: str) -> Edit:
    speaker = typed.word(known, Text("Name or id in Discord"), _LONGEST_NAME)
    entry = {speaker: typed.word(shown, Text("Name to show"), _LONGEST_NAME)}

    def apply(document: Document) -> None:
        _keep_excluded(table := source_table(document, source), speaker)
        _merge(table.setdefault("speaker_names", {}), entry, folded_name)

    return apply


def unname_speaker(source: str, known: str) -> Edit:
    def apply(document: Document) -> None:
        _keep_excluded(table := source_table(document, source), known)
        _remove(table, "speaker_names", known, folded_name)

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
    """One who is excluded by the name that they were given must stay so when it changes."""
    listed = listed_values(source.get("exclude_speakers"))
    excluded = list(map(str, listed))
    names = {key: str(name) for key, name in source.get("speaker_names", {}).items()}
    with_names, without = SpeakerRules(excluded, names), SpeakerRules(excluded)
    if with_names.excludes(known, "") and not without.excludes(known, ""):
        source["exclude_speakers"] = [*listed, known]


def _merge(table: Table, entries: Mapping[str, str], same: Callable[[str], str]) -> None:
    """An entry keeps the spelling and the place that it has."""
    spellings = {same(key): key for key in table}
    for key, value in entries.items():
        table[spellings.setdefault(same(key), key)] = value


def _remove(source: Table, key: str, entry: str, same: Callable[[str], str]) -> None:
    gone = same(entry)
    put(source, key, {k: v for k, v in source.get(key, {}).items() if same(k) != gone})


def _folded_word(word: str) -> str:
    return folded(one_line(clean(word)))
