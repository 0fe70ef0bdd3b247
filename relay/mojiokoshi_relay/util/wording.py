"""Everything that the relay itself says to readers, in each language."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal

Language = Literal["ja", "en"]


class Words:
    def __init__(self, language: Language) -> None:
        def pick(japanese: str, english: str) -> str:
            return japanese if language == "ja" else english

        self.untitled = pick("ボイスチャンネルの文字起こし", "Voice channel transcript")
        self.unnamed = pick("（名前なし）", "(no name)")
        self.live = pick("{start} 開始 · ライブ配信中", "Started {start} · live")
        self.live_but_paused = pick(
            "【一時停止中】{start} 開始 · いまの発言は投稿されません",
            "[PAUSED] Started {start} · what is said now is not posted",
        )
        self.relayed_late = pick("終了後に遅れて配信", "relayed late, after it ended")
        self.header_again = pick("続き", "continued")
        self.summary = pick(
            "{start} 開始 · 終了（{duration}） · 話者: {speakers} · {count}行",
            "Started {start} · ended after {duration} · speakers: {speakers} · lines: {count}",
        )
        self.broken_off = pick(
            "{start} 開始 · 中断（{duration}） · 話者: {speakers} · {count}行",
            "Started {start} · interrupted after {duration} · speakers: {speakers} · lines: "
            "{count}",
        )
        self.hours = pick("{hours}時間{minutes}分", "{hours} h {minutes} min")
        self.minutes = pick("{minutes}分", "{minutes} min")
        self.seconds = pick("{seconds}秒", "{seconds} s")
        self.comma = pick("、", ", ")
        self.others = pick(" ほか{count}名", " and {count} more")
        self.late = pick("遅れて届いた発言", "Arrived late")
        self.continued = pick("（続き）", "(continued) ")
        self.reposted = pick("（訂正）", "(correction) ")
        self.retracted = pick("この発言は取り消されました", "this line was withdrawn")
        self.paused = pick(
            "{start} 配信を一時停止しました。再開までの発言はここには載りません。",
            "{start} Paused. What is said until it resumes will not appear here.",
        )
        self.resumed = pick("{end} 配信を再開しました。", "{end} Resumed.")
        self.limited = pick(
            "{start} 1日の上限時間に達したため、配信を止めました。上限は0時に戻ります。",
            "{start} Stopped: the daily limit is reached. It resets at midnight.",
        )
        self.interrupted = pick(
            "{start} から文字起こしが中断しています。",
            "The transcript has been interrupted since {start}.",
        )
        self.was_interrupted = pick(
            "{start} から {end} まで文字起こしが中断していました。",
            "The transcript was interrupted from {start} to {end}.",
        )
        self.missing = pick(
            "{start} から {end} までの発言は取得できず、抜けている可能性があります。",
            "Speech from {start} to {end} could not be fetched and may be missing.",
        )
        self.missing_start = pick(
            "{end} より前の発言は取得できず、抜けている可能性があります。",
            "Speech before {end} could not be fetched and may be missing.",
        )
        self.filled = pick(
            "{end} までに抜けていた発言は、あとから補いました。",
            "Speech that was missing before {end} has been added late.",
        )
        self.skipped = pick(
            "{start} から {end} までは配信を止めていたため、その間の発言は載せていません。",
            "The relay was stopped from {start} to {end}. What was said then is not posted.",
        )
        self.skipped_start = pick(
            "{end} から配信を始めました。それより前の発言は載せていません。",
            "The relay began at {end}. What was said before is not posted.",
        )
        self.refused = pick(
            "{start} の発言は、投稿先に拒否されたため載せていません。",
            "A line spoken at {start} is left out because this platform refused it.",
        )
        self.attached = pick("文字起こしの全文", "The whole transcript")
        self.not_attached = pick(
            "投稿先に拒否されたため、文字起こしの全文は添付できませんでした。",
            "The transcript could not be attached, because this platform refused the file.",
        )
        self.withheld = pick("［非公開］", "[withheld] ")
        self.now_paused = pick(
            "一時停止中です。この会議が終わると解除されます。", "Paused until this meeting ends."
        )
        self.paused_ahead = pick(
            "一時停止中です。次の会議が終わるか、1時間以内に会議が始まらなければ解除されます。",
            "Paused until the next meeting ends, or for an hour if none begins.",
        )
        self.paused_until_resumed = pick(
            "一時停止中です。resume するまで続きます。", "Paused until you resume."
        )
        self.now_resumed = pick("配信を再開しました。", "Resumed.")
        self.not_paused = pick("一時停止していません。", "Not paused.")
        self.relaying = pick(
            "{count}件の会議を配信中です。", "Live meetings being relayed: {count}."
        )
        self.idle = pick("いま配信中の会議はありません。", "No meeting is being relayed now.")
        self.unknown_channel = pick(
            "このチャンネルは配信先ではないため、何も変更していません。"
            "配信先のチャンネルで実行してください。ここに議事録が届いている場合は、"
            "同じアプリを使っている別のリレーがコマンドを受け取っています。"
            "リレーごとにアプリを分けてください。",
            "This channel is not a destination, so nothing was changed. Use the command where "
            "the minutes appear. If they appear here, another relay that shares this app took "
            "the command: give each relay an app of its own.",
        )
        self.commands_fail = pick("原因: {cause}", "Cause: {cause}")
        self.usage = pick(
            "使い方: /minutes pause [さかのぼる分数]（一時停止） | resume（再開） | status（状態）",
            "Use /minutes pause [MINUTES ago] | resume | status",
        )
        self.ask_after_stop = pick(
            "前回は Ctrl-C で止めました。止めていた間の発言も投稿しますか？",
            "The relay was stopped with Ctrl-C. Also post what was said since then?",
        )
        self.ask_before_join = pick(
            "この会議の、これより前の発言も投稿しますか？",
            "Also post what was said in this meeting before now?",
        )
        self.warn_withheld = pick(
            "注意: {count}行は {destinations} に載せていない発言です（一時停止中、削除、"
            "拒否など）。{mark} の印が付いています。除くには --as {first} を付けてください。",
            "warning: lines withheld from {destinations} (paused, deleted or refused): {count}. "
            "They are marked {mark}. To leave them out, add --as {first}",
        )
        self.marks = {
            "agenda": pick("【議題】", "[Agenda] "),
            "decision": pick("【決定】", "[Decision] "),
            "action": pick("【要対応】", "[Action] "),
        }
        self.posted_again = pick("再掲", "Posted again")
        self.minutes_title = pick("議事録", "Minutes")
        self.speakers = pick("発言者", "Speakers")
        self.start, self.end = pick("開始", "Start"), pick("終了", "End")
        self.not_ended = pick("（会議中）", "(still going on)")
        self.marked = pick("議題・決定・要対応", "Agenda, decisions and actions")
        self.transcript = pick("発言の記録", "Transcript")
        self.corrected_means = pick("✎ は人が訂正した発言です。", "✎ marks a person's correction.")
        self.left_out = pick(
            "{destinations} に載せていない発言 {count}行は除きました。",
            "Lines left out, as withheld from {destinations}: {count}.",
        )
        self.paused_back = pick(
            "{minutes}分前からの発言を取り下げます。",
            "What was said in the last {minutes} min is being taken out.",
        )
        self.too_far_back = pick(
            "さかのぼれるのは 1〜{most}分です。これまでの発言はそのままです。",
            "A pause can go back 1 to {most} minutes, so earlier lines stay.",
        )
        self.no_meetings = pick("保存されている会議はありません。", "No meeting is stored.")
        self.no_lines = pick("該当する発言はありません。", "No line was found.")
        self.lines_changed = pick("変更した発言: {count}行", "Lines changed: {count}")
        self.lines_erased = pick("消去した発言: {count}行", "Lines erased: {count}")
        self.will_erase = pick(
            "{title}（{date}）から消去する発言: {count}行",
            "Lines to erase from {title} ({date}): {count}",
        )
        self.will_erase_whole = pick(
            "見出し、お知らせ、添付ファイルも消去します。",
            "Its header, notices and attachment go too.",
        )
        self.ask_erase = pick("元に戻せません。消去しますか？", "This cannot be undone. Erase?")
        self.not_erased = pick("何も消去していません。", "Nothing was erased.")
        self.beyond_erasure = pick(
            "次のものは消去できません: 文字おこしくん側の記録、バックアップ、"
            "書き出し済みやダウンロード済みのファイル、投稿先のサーバーが内部に残す控え。",
            "Not reached: the transcription service's own copy, backups, files that were exported "
            "or downloaded, and what a platform keeps on its own servers.",
        )
        self.outcomes = {
            "done": pick("反映しました。", "done."),
            "waiting": pick(
                "まだ反映されていません。変更は保存済みで、リレーが動いていれば、あとで反映されます。",
                "not done yet. The change is stored, and is delivered while the relay runs.",
            ),
            "parked": pick(
                "エラーで止まっているため、まだ反映されていません。復旧すると反映されます。",
                "not done, as it is parked. It is done when it resumes.",
            ),
            "stopped": pick(
                "実行中の join の対象外のため、まだ反映されていません。"
                "次に配信を始めたときに反映されます。",
                "not done, as the running `join` leaves it out. It is done at the next start.",
            ),
            "removed": pick(
                "設定にない投稿先のため、反映できません。設定に戻すか、チャンネルの管理者に削除を依頼してください。",
                "not reached, as it is no longer in the config. Put it back, or ask a moderator.",
            ),
            "moved": pick(
                "以前のチャンネルの投稿は変更できません。そのチャンネルの管理者に削除を依頼してください。",
                "the posts in its former channel cannot be changed. Ask a moderator there.",
            ),
            "doubled": pick(
                "同じ投稿が重複している可能性があり、重複分は変更できません。残っていれば管理者に削除を依頼してください。",
                "a post may have a duplicate, which cannot be changed. Ask a moderator to look.",
            ),
            "locked": pick(
                "編集も削除もできないメッセージに残っています。チャンネルの管理者に削除を依頼してください。",
                "it stays in a message that cannot be edited or deleted. Ask a moderator.",
            ),
            "history": pick(
                "編集履歴に元の文が残っています。リレーにメッセージの削除を許可して、もう一度実行してください。",
                "the old text stays in the edit history. Let the relay delete, and run this again.",
            ),
            "file": pick(
                "古い添付ファイルを削除できませんでした。チャンネルの管理者に削除を依頼してください。",
                "the old attachment could not be deleted. Ask a moderator.",
            ),
            "refused": pick(
                "投稿先に拒否されたため、この発言は載っていません。表現を変えてください。",
                "the platform refused the line, so it is left out. Try another wording.",
            ),
            "store": pick(
                "ファイルの消去が終わっていません。保存先を開いているプログラムを閉じ、ディスクの空きを確かめて、もう一度実行してください。",
                "its files are not clean yet. Close any other program that has it open, make "
                "sure that the disk has room for a copy of it, and run this again.",
            ),
        }


JAPANESE, ENGLISH = Words("ja"), Words("en")
WORDS: dict[Language, Words] = {"ja": JAPANESE, "en": ENGLISH}


@dataclass(frozen=True)
class Style:
    """A language and a time zone."""

    words: Words
    zone: tzinfo

    def time(self, at: float) -> str:
        return datetime.fromtimestamp(at, self.zone).time().isoformat("seconds")

    def date(self, at: float, form: str = "%Y-%m-%d %H:%M") -> str:
        return datetime.fromtimestamp(at, self.zone).strftime(form)

    def stamp(self, at: float | None, unit: str = "seconds") -> str | None:
        """For JSON."""
        return None if at is None else datetime.fromtimestamp(at, self.zone).isoformat("T", unit)

    def duration(self, seconds: float) -> str:
        minutes, rest = divmod(max(0, round(seconds)), 60)
        if minutes >= 60:
            return self.words.hours.format(hours=minutes // 60, minutes=minutes % 60)
        if minutes:
            return self.words.minutes.format(minutes=minutes)
        return self.words.seconds.format(seconds=rest)
