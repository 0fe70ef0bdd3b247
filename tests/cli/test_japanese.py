"""What a person reads follows `language`. What a program reads does not."""

import json
import re

import pytest

from mojiokoshi_relay.config.language import language_of
from tests.harness import IN_ENGLISH, document, eventually, free_port

CONSOLE = {"adapter": "console"}
DESTINATION = '[destinations.out]\nadapter = "console"\n'


def english_in(text):
    """Three words in a row, other than a command or the name of a platform's own button."""
    return re.findall(r"[a-z]+ [a-z]+ [a-z]+", re.sub(r"`.*?`", "", text))


async def test_status_is_in_japanese_while_the_log_and_json_stay_in_english(
    shell, service, discord_room
):
    tables = discord_room.settings(), CONSOLE | {"match": {"title": ["朝会"]}}
    settings = document(service, *tables, language="ja", log_format="json")
    settings["destinations"]["out"]["match"] = {"title": ["定例"]}
    shell.write(settings)
    discord_room.fail_next(403, {"code": 50013, "message": "Missing Permissions"}, times=1000)
    service.start_session("雑談")
    service.start_session("定例").say("佐藤", "おはようございます")
    daemon = await shell.daemon()
    await eventually(lambda: "parked until" in daemon.err and "skipped a session" in daemon.err)

    as_json, told = await shell.start("status", "--json"), await shell.run("status")
    found = json.loads((await as_json.wait()).out)
    log = [json.loads(line) for line in (await daemon.stop()).err.splitlines()]

    cause, reason = "the Discord webhook may not write there", "out: its title does not match"
    assert (found["destinations"][0]["state"], found["destinations"][0]["error"]) == (
        "parked",
        cause,
    )
    assert found["sessions"][-1]["reason"].startswith(reason)
    assert cause in [entry.get("cause") for entry in log]
    assert [entry for entry in log if not json.dumps(entry, ensure_ascii=False).isascii()] == []
    assert told.status == 0 and english_in(told.out) == []
    for phrase in (
        "リレーは動いていますが、問題が1件あります",
        "投稿先「out」はエラーで止まっています",
        "原因 Discord のウェブフックに、そこへ投稿する権限がありません",
        "対処 チャンネルとスレッドの権限を確認するか",
        "理由 out: 「会議名」が条件に合いません",
    ):
        assert phrase in " ".join(told.out.split())


async def test_check_keeps_its_verdicts(command, service, slack, discord_room):
    tables = (
        slack.room().settings() | {"channel": "#absent"},
        {"adapter": "discord", "webhook_url": {"file": "absent.txt"}},
        {"adapter": "discord", "webhook_url": f"http://127.0.0.1:{free_port()}/webhooks/1/a"},
        discord_room.settings(),
    )
    command.write(document(service, *tables, source={"api_key": "mjk_live_no"}, language="ja"))
    done = await command.run("check")
    rows = [row.split(maxsplit=1) for row in done.out.splitlines()]
    assert [verdict for verdict, _ in rows] == ["ok", "ok", *["FAILED"] * 4, "ok"]
    assert done.status == 1 and english_in(done.out) == []
    assert rows[2][1].startswith("取得元 team: API キーが受け付けられませんでした")
    assert "#absent がありません。対処: チャンネル名を確認してください" in rows[3][1]
    assert "（ファイルまたはフォルダーがありません）" in rows[4][1]
    assert "Discord に接続できません。接続を拒否されました" in rows[5][1]


async def test_sessions_gives_its_reasons_in_japanese_but_not_in_json(command, service):
    command.write(document(service, CONSOLE | {"match": {"title": ["朝会"]}}, language="ja"))
    service.start_session("雑談")
    told = await command.run("sessions")
    assert "out には投稿しません: 「会議名」が条件に合いません" in told.out
    (listed,) = json.loads((await command.run("sessions", "--json")).out)
    assert listed["skipped_by"] == {"out": "its title does not match"}


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("retention_days = -1", "retention_days: 0 以上の値を指定してください"),
        ("retention_days = 1e9", "retention_days: 36500 以下の値を指定してください"),
        ("[sources.a]\nmax_hours_per_day = inf", "max_hours_per_day: 有限の数値を指定してください"),
        ('log_format = "xml"', "log_format: 'text' または 'json' を指定してください"),
        ('timezone = "Tokio"', "timezone: そのようなタイムゾーンはありません"),
        ("langauge = 1", "langauge: このような項目はありません。「language」の間違い"),
        ("store = relay.db", "config.toml: 1行目の9文字目: 値を読み取れません"),
        ("[sources.a]\npoll_seconds = 0", "sources.a.poll_seconds: 0 より大きい値"),
        ('[sources.a]\nexclude_speakers = ["a", ""]', "exclude_speakers.2番目: 空欄にはできません"),
        ('[sources.a]\nstore = "a"', "sources.a.store: この項目は、最初の [見出し] より上に"),
        ('[sources.a.glossary]\n" " = "b"', "sources.a.glossary: 空欄の語句があります"),
        ('[destinations.a]\nadapter = "slack"', "destinations.a.channel: この項目は必須です"),
    ],
)
async def test_a_configs_mistakes(command, written, told):
    (command.folder / "config.toml").write_text(f"{written}\n{DESTINATION}", encoding="utf-8")
    done = await command.run("status")
    assert (done.status, english_in(done.err)) == (2, []) and told in done.err


@pytest.mark.parametrize(
    ("typed", "status", "told"),
    [
        ("status --config absent.toml", 2, "設定ファイル absent.toml がありません"),
        ("demo --config .", 2, "（ファイルではなくフォルダーです）"),
        ("erase", 2, "消去する対象を指定してください"),
        ("pause put", 2, "「put」という投稿先はありません。「out」の間違いではありませんか？"),
        (
            "join https://example.com",
            2,
            "オーバーレイのリンク（#token= を含むアドレス）ではありません",
        ),
        ("export", 1, "エラー: 保存されている会議はありません。対処: "),
    ],
)
async def test_a_refusal_is_in_japanese_by_default(command, typed, status, told):
    (command.folder / "config.toml").write_text(DESTINATION, encoding="utf-8")
    done = await command.run(*typed.split())
    assert (done.status, english_in(done.err)) == (status, []) and told in done.err
    assert (await command.run(*typed.split(), env=IN_ENGLISH)).err.isascii()


async def test_a_refusal_before_the_config_is_read_follows_it_too(command):
    (command.folder / "config.toml").write_text('language = "en"\n[', encoding="utf-8")
    assert (await command.run("erase")).err.startswith("say what to erase")
    assert (await command.run("status")).err.isascii()


@pytest.mark.parametrize(
    ("written", "variable", "language"),
    [
        (b"", "", "ja"),
        (b"", " EN ", "en"),
        (b'language = "en"', "fr", "en"),
        (b'language = "en"', "ja", "ja"),
        (b"a = [\r\nlanguage: en\r\n", "", "en"),
        ("language　＝　“ＥＮ”".encode(), "", "en"),
        ("# 設定\nlanguage = 'en'".encode("shift_jis"), "", "en"),
        ('language = "en"'.encode("utf-16"), "", "en"),
        (b'# language = "en"', "", "ja"),
        (b'[destinations.out]\nlanguage = "en"', "", "ja"),
    ],
)
def test_the_language_of_a_config_that_cannot_be_read(
    tmp_path, monkeypatch, written, variable, language
):
    monkeypatch.setenv("MOJI_RELAY_LANGUAGE", variable)
    (tmp_path / "config.toml").write_bytes(written)
    assert language_of(tmp_path / "config.toml") == language
