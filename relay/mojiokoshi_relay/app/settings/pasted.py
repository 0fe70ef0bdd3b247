"""A glossary's rows, as they come from a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator

from mojiokoshi_relay.app.settings import problems
from mojiokoshi_relay.config.glossary import LONGEST_WORD, MOST_ENTRIES
from mojiokoshi_relay.util.errors import Problem
from mojiokoshi_relay.util.text import clean, folded, one_line, short_name
from mojiokoshi_relay.util.translation import Text

# A spreadsheet gives tabs. The others are for a CSV file, and for rows that were typed.
_SEPARATORS = "\t→,，"
_THOUSANDS = re.compile(r"\d[,，]\d{3}(?!\d)")
_IN_A_NUMBER = Problem(
    "row {number} ({row}) is one cell, with a comma in a number",
    "copy two columns from a spreadsheet, and paste them here",
)
# Room for a full glossary with blank rows between its entries.
_MOST_ROWS = 10 * MOST_ENTRIES

_Rows = list[tuple[int, list[str]]]
"""Those that are not blank, each with its number."""


def glossary_rows(pasted: str, without_first: bool = False) -> dict[str, str]:
    """All of them, or a refusal that names the row. A blank cell on the right drops its word."""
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
    """The first row, if it can only be a heading: the rest are taken only without it."""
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
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, strict=True))
    except csv.Error:
        # Not every spreadsheet quotes a cell that begins with a quote.
        rows = [line.split(separator) for line in text.split("\n")]
    for number, row in enumerate(rows, 1):
        if len(row) == 2 and _THOUSANDS.match(f"{row[0][-1:]}{separator}{row[1]}"):
            raise _IN_A_NUMBER.mistake(number=number, row=short_name(separator.join(row)[:200], 40))
        yield [cell and one_line(clean(cell)) for cell in row]
