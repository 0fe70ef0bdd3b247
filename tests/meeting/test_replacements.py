import pytest
from hypothesis import given
from hypothesis import strategies as st

from mojiokoshi_relay.meeting.replacements import Replacements, Vocabulary, patched


@pytest.mark.parametrize(
    ("entries", "heard", "shown"),
    [
        (
            {"文字起こし君": "文字おこしくん"},
            "文字起こし君と文字起こし君",
            "文字おこしくんと文字おこしくん",
        ),
        ({"東京": "A", "東京都": "B"}, "東京都と東京", "BとA"),
        ({"あ": "い", "い": "う"}, "あい", "いう"),
        ({"ab": "X", "bc": "Y"}, "ab bc abc", "X Y abc"),
        ({"あい": "X", "いう": "Y"}, "あいう", "Xう"),
        ({"github": "GitHub"}, "ＧＩＴＨＵＢ　と①とＡＢＣ", "GitHub　と①とＡＢＣ"),
        ({"サーバ": "サーバー"}, "ｻｰﾊﾞとサーバーとｻｰﾊﾞｰ", "サーバーとサーバーとｻｰﾊﾞｰ"),
        ({"ｻｰﾊﾞ": "鯖"}, "サーハ\u3099です", "鯖です"),
        ({"ハ": "葉"}, "バとﾊﾞとハ", "バとﾊﾞと葉"),
        ({"AI": "人工知能"}, "mail 生成AIの AI2 ai. éAI", "mail 生成人工知能の AI2 人工知能. éAI"),
        ({"3": "三"}, "13と3と３人", "13と三と三人"),
        ({"C++": "シープラ"}, "C++17 ObjC++", "シープラ17 ObjC++"),
        ({"京都": "きょうと", "東京都": "東京都"}, "東京都と京都", "東京都ときょうと"),
        ({".*": "\\1$&"}, "a.*b と何でも", "a\\1$&b と何でも"),
        ({"strasse": "通り"}, "㍿ Straße へ", "㍿ 通り へ"),
        ({"えー、": ""}, "えー、はい", "はい"),
        ({"Don": "Dawn"}, "I don't know, don’t ask", "I don't know, don’t ask"),
        ({"Don": "Dawn"}, "Don's, Don’ll, 'Don', Don'st", "Dawn's, Dawn’ll, 'Dawn', Don'st"),
        ({"Brien": "Brian", "O": "Oh", "s": "S"}, "O'Brien's", "O'Brien's"),
        ({"don't": "do not"}, "Don’t", "do not"),
        ({"1\uff5e2": "一、二"}, "1\u301c2日と1~2日", "一、二日と一、二日"),
        ({"は\u301cい": "はい"}, "は\uff5eい、ね\uff5e", "はい、ね\uff5e"),
        ({"wi-fi": "無線"}, "Wi\u2010FiとWi\u2212Fiとwi\u2011fi", "無線と無線と無線"),
        ({"エー・アイ": "AI"}, "エー\u00b7アイ", "AI"),
        ({"ー": "", "\u2014": "、"}, "e-mail", "e-mail"),
    ],
)
def test_the_rules(entries, heard, shown):
    assert Replacements(entries).applied(heard) == shown


@given(st.text("えーとｴ aＡ、\u200b", max_size=12), st.sampled_from(["", "え", "長い 言葉"]))
def test_a_replacement_can_be_taken_back_to_the_letter(text, new):
    assert patched(*Replacements({"え": new, "a": ""}).reversibly_applied(text)) == text


def test_a_later_table_wins_and_what_it_overrides_protects_nothing():
    replacements = Replacements({"Ai": "愛情", "情": "じょう"}, {"ＡＩ": "人工知能"})
    assert replacements.applied("aiと愛情") == "人工知能と愛じょう"


@given(
    st.text("あｱアﾞ゛aＡ ß㈱\u3099", max_size=12).filter(lambda text: text.strip("\u3099ﾞ ") == text)
)
def test_all_that_does_not_match_stays_as_it_was_heard(text):
    heard = f"甲{text}甲"
    assert Replacements({"甲": "乙"}).applied(heard) == f"乙{text}乙"


@pytest.mark.parametrize(
    ("line", "mark"),
    [
        ("todo: 資料", "action"),
        ("ＴＯＤＯです", "action"),
        ("todos", ""),
        ("次は宿題", ""),
        ("宿題なし", "decision"),
    ],
)
def test_a_mark_word_counts_only_at_the_start(line, mark):
    words = Vocabulary({"TODO": "action", "宿題": "action", "宿題なし": "decision"})
    assert words.opening(line) == mark
