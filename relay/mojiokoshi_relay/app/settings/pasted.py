"""A glossary's rows, as they come from a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator

from mojiokoshi_relay.app.settings import problems
from mojiokoshi_relay.config.glossary import LONGEST_WORD, MOST_ENTRIES
from mojiokoshi_relay.util.text import clean, folded, one_line, short_name
from mojiokoshi_relay.util.translation import Text

# A spreadsheet gives tabs. The others are for a CSV file, and for rows that were typed.
_SEPARATORS = "\t→,，"
_HEADINGS = re.compile(
    r"(heard|as it is heard|misheard|wrong|old|from|before|word|term"
    r"|誤り?|誤変換|誤認識|誤表記|(聞き)?間違い|(変換|置換|修正|訂正)前|読み|よみ|用語|単語)\t"
    r"(meant|as it is meant|right|correct|new|to|after|replacement"
    r"|正解?|正しい(表記|言葉)?|正式名称|表記|(変換|置換|修正|訂正)後)"
)
# Room for a full glossary with blank rows between its entries.
_MOST_ROWS = 10 * MOST_ENTRIES


def glossary_rows(pasted: str) -> dict[str, str]:
    """All of them, or a refusal that names the row."""
    rows = [(number, row) for number, row in enumerate(_cells(pasted), 1) if any(row)]
    used = sorted({at for _, row in rows for at, cell in enumerate(row) if cell})
    entries: dict[str, tuple[int, str, str]] = {}
    for number, row in rows:
        cells = [row[at] for at in used[:2] if at < len(row) and row[at]]
        if len(cells) != 2 or sum(map(bool, row)) != 2:
            shown = short_name(" | ".join(filter(None, row))[:200], 40)
            raise problems.BAD_ROW.mistake(number=number, row=shown)
        old, new = cells
        if number == rows[0][0] and _HEADINGS.fullmatch(folded(f"{old}\t{new}")):
            continue
        if max(map(len, cells)) > LONGEST_WORD:
            raise problems.OVERLONG_ROW.mistake(number=number, most=LONGEST_WORD)
        first, _, meant = entries.setdefault(folded(old), (number, old, new))
        if meant != new:
            raise problems.ROWS_DISAGREE.mistake(first=first, second=number, word=old)
    if not entries:
        raise problems.NO_ROWS.mistake()
    return {old: new for _, old, new in entries.values()}


def _cells(pasted: str) -> Iterator[list[str]]:
    text = pasted.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip()
    if text.count("\n") > _MOST_ROWS:
        raise problems.TOO_MANY.mistake(what=Text("Glossary"), most=MOST_ENTRIES)
    separator = next((each for each in _SEPARATORS if each in text), "\t")
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, strict=True))
    except csv.Error:
        # Not every spreadsheet quotes a cell that begins with a quote.
        rows = [line.split(separator) for line in text.split("\n")]
    for row in rows:
        yield [cell and one_line(clean(cell)) for cell in row]
