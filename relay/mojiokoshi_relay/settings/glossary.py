"""Edits a source's glossary and mark words, and reads glossary rows that a person pasted."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping

from mojiokoshi_relay.actions.changes import Quote
from mojiokoshi_relay.config.edit import Document, Edit
from mojiokoshi_relay.config.glossary import LONGEST_WORD, MOST_ENTRIES, parse_glossary
from mojiokoshi_relay.model.transcript import MARKS
from mojiokoshi_relay.settings import problems, typed
from mojiokoshi_relay.settings.tables import merge_entries, put, remove_entry, source_table
from mojiokoshi_relay.util.errors import Problem
from mojiokoshi_relay.util.text import clean, folded, one_line, searchable, short_name
from mojiokoshi_relay.util.translation import Text


def glossary_entries(given: Mapping[str, str]) -> dict[str, str]:
    heard, meant = Text("As it is heard"), Text("As it is meant")
    return {
        typed.word(old, heard): typed.word(new, meant, optional=True) for old, new in given.items()
    }


def meanings(document: Document, source: str, words: Iterable[str]) -> dict[str, str]:
    """Gives the glossary's meaning for each of `words` that it has."""
    glossary = parse_glossary(source_table(document, source).get("glossary", {}))
    known = {folded(old): new for old, new in glossary.items()}
    return {word: known[key] for word in words if (key := folded(word)) in known}


def add_to_glossary(source: str, entries: Mapping[str, str]) -> Edit:
    """Adds entries, or gives a known word a new meaning. An empty meaning drops it from speech."""
    cleaned = glossary_entries(entries)

    def apply(document: Document) -> None:
        glossary = source_table(document, source).setdefault("glossary", {})
        merge_entries(glossary, cleaned, _folded_word)
        if len(glossary) > MOST_ENTRIES:
            raise problems.TOO_MANY.mistake(what=Text("Glossary"), most=MOST_ENTRIES)

    return apply


def remove_from_glossary(source: str, old: str) -> Edit:
    return lambda document: remove_entry(
        source_table(document, source), "glossary", old, _folded_word
    )


def take_back(quotes: Iterable[Quote]) -> Edit:
    """Restores each entry to what it was before its replacement, unless it has changed since."""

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
    """Gives the glossary's entries that contain `sought`, newest first."""
    part = searchable(sought.strip())
    return [x for x in reversed(list(glossary.items())) if part in searchable("\n".join(x))]


def set_mark_words(source: str, form: Mapping[str, str]) -> Edit:
    """Sets a source's mark words from `form`, which has each mark's words, one on each line."""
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


def _folded_word(word: str) -> str:
    return folded(one_line(clean(word)))


# A spreadsheet gives tabs. The others are for a CSV file, and for rows that were typed.
_SEPARATORS = "\t→,，"
_THOUSANDS = re.compile(r"\d[,，]\d{3}(?!\d)")
_IN_A_NUMBER = Problem(
    "row {number} ({row}) is one cell, with a comma in a number",
    "copy two columns from a spreadsheet, and paste them here",
)
_STRAY_QUOTE = Problem(
    "row {number} has a cell that begins with a quotation mark, but does not end with it",
    "leave that row out, and add it under “Add a word”",
)
# Room for a full glossary with blank rows between its entries.
_MOST_ROWS = 10 * MOST_ENTRIES
_Rows = list[tuple[int, list[str]]]
"""The pasted rows that are not blank, each with its number."""


def glossary_rows(pasted: str, without_first: bool = False) -> dict[str, str]:
    """Gives the entries of all pasted rows, or raises an error that names the bad row.

    A blank cell on the right drops its word from speech.
    """
    rows = _rows(pasted)
    if without_first and _has_odd_heading(rows):
        rows, without_first = rows[1:], False
    columns = _columns(rows)
    entries: dict[str, tuple[int, str, str]] = {}
    for number, row in rows[without_first:]:
        if (cells := _pair(row, columns)) is None:
            raise problems.BAD_ROW.mistake(number=number, row=_shown(row))
        old, new = cells
        if max(map(len, cells)) > LONGEST_WORD:
            raise problems.OVERLONG_ROW.mistake(number=number, most=LONGEST_WORD)
        first, _, meant = entries.setdefault(folded(old), (number, old, new))
        if meant != new:
            raise problems.ROWS_DISAGREE.mistake(first=first, second=number, word=old)
    if not entries:
        raise problems.NO_ROWS.mistake()
    return {old: new for _, old, new in entries.values()}


def odd_heading(pasted: str) -> str:
    """Gives the first row if the other rows can be read only without it, and "" otherwise."""
    return _shown(rows[0][1]) if _has_odd_heading(rows := _rows(pasted)) else ""


def _has_odd_heading(rows: _Rows) -> bool:
    def fit(some: _Rows, among: _Rows) -> bool:
        columns = _columns(among)
        return all(_pair(row, columns) for _, row in some)

    # A title above other columns passes for a word that is dropped, and the next row then fails.
    return len(rows) > 1 and not fit(rows[:2], rows) and fit(rows[1:2], rows[1:])


def _rows(pasted: str) -> _Rows:
    return [(number, row) for number, row in enumerate(_cells(pasted), 1) if any(row)]


def _columns(rows: _Rows) -> list[int]:
    used = sorted({at for _, row in rows for at, cell in enumerate(row) if cell})
    return used[:2] if len(used) != 1 else [used[0], used[0] + 1]


def _pair(row: list[str], columns: list[int]) -> list[str] | None:
    cells = [row[at] for at in columns if at < len(row)]
    is_pair = len(cells) == 2 and cells[0] and sum(map(bool, row)) == sum(map(bool, cells))
    return cells if is_pair else None


def _shown(row: list[str]) -> str:
    return short_name(" | ".join(filter(None, row))[:200], 40)


def _cells(pasted: str) -> Iterator[list[str]]:
    text = pasted.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    if text.count("\n") > _MOST_ROWS:
        raise problems.TOO_MANY.mistake(what=Text("Glossary"), most=MOST_ENTRIES)
    separator = next((each for each in _SEPARATORS if each in text), "\t")
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > csv.field_size_limit():
            raise problems.OVERLONG_ROW.mistake(number=number, most=LONGEST_WORD)
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(text), delimiter=separator, strict=True))
    except csv.Error:
        raise _STRAY_QUOTE.mistake(number=len(rows) + 1) from None
    for number, row in enumerate(rows, 1):
        if len(row) == 2 and _THOUSANDS.match(f"{row[0][-1:]}{separator}{row[1]}"):
            raise _IN_A_NUMBER.mistake(number=number, row=short_name(separator.join(row)[:200], 40))
        yield [cell and one_line(clean(cell)) for cell in row]
