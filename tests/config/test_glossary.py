import pytest

from mojiokoshi_relay.config.glossary import MOST_ENTRIES

START = '[destinations.out]\nadapter = "console"\n[sources.team]\n'
GLOSSARY, MARK_WORDS = "[sources.team.glossary]\n", "[sources.team.mark_words]\n"


def test_both_tables_are_read_as_people_type_them(read):
    text = f'{GLOSSARY}"　サーバ " = " サーバー"\n"えー" = ""\n{MARK_WORDS}'
    source = read(START + text + 'agenda = "議題"\naction = ["TODO", "todo"]\n').sources["team"]
    assert source.glossary == {"サーバ": "サーバー", "えー": ""}
    assert source.mark_words == {"議題": "agenda", "TODO": "action"}


def test_a_glossary_may_have_an_entry_for_each_of_two_signs_that_look_alike(read):
    text = f'{GLOSSARY}"は\uff5eい" = "はい"\n"は\u301cい" = "はい"\n'
    assert len(read(START + text).sources["team"].glossary) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GLOSSARY + '"ＡＩ" = "a"\n"ai" = "b"', '"ＡＩ" and "ai" are the same'),
        (GLOSSARY + '"ｻｰﾊﾞ" = "a"\n"サーバ " = "a"', '"ｻｰﾊﾞ" and "サーバ" are the same'),
        (GLOSSARY + '"" = "a"', "blank"),
        (GLOSSARY + '"a" = "　"', "blank"),
        (GLOSSARY + 'Node.js = "a"', "in quotes"),
        (GLOSSARY + f'"{"あ" * 201}" = "a"', "over 200"),
        (GLOSSARY + "".join(f'w{n} = "a"\n' for n in range(MOST_ENTRIES + 1)), "10,000 at most"),
        (GLOSSARY + 'api_key = "mjk_live_1"', "move this key up"),
        ('glossary = ["a"]', "as a table"),
        (MARK_WORDS + 'todo = ["a"]', "agenda, decision or action"),
        (MARK_WORDS + 'action = ["TODO"]\nagenda = ["todo"]', "are the same"),
        (MARK_WORDS + "action = [1]", "in quotes"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_refused_with_its_cause(mistakes, text, cause):
    (told,) = mistakes(START + text + "\n")
    assert told.startswith("sources.team.") and cause in told
