"""Everything that the relay itself says to readers, in each language."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal

Language = Literal["ja", "en"]


@dataclass(frozen=True)
class Words:
    untitled: str
    unnamed: str
    live: str
    relayed_late: str
    header_again: str
    summary: str
    broken_off: str
    hours: str
    minutes: str
    seconds: str
    comma: str
    others: str
    late: str
    continued: str
    reposted: str
    retracted: str
    paused: str
    resumed: str
    limited: str
    interrupted: str
    was_interrupted: str
    missing: str
    missing_start: str
    filled: str
    skipped: str
    skipped_start: str
    refused: str
    attached: str
    not_attached: str
    withheld: str
    now_paused: str
    paused_ahead: str
    paused_until_resumed: str
    now_resumed: str
    not_paused: str
    relaying: str
    idle: str
    unknown_channel: str
    commands_fail: str
    usage: str
    ask_after_stop: str
    ask_before_join: str
    warn_withheld: str


JAPANESE = Words(
    untitled="ボイスチャンネルの文字起こし",
    unnamed="（名前なし）",
    live="{start} 開始 · ライブ配信中",
    relayed_late="終了後に遅れて配信",
    header_again="続き",
    summary="{start} 開始 · 終了（{duration}） · 話者: {speakers} · {count}行",
    broken_off="{start} 開始 · 中断（{duration}） · 話者: {speakers} · {count}行",
    hours="{hours}時間{minutes}分",
    minutes="{minutes}分",
    seconds="{seconds}秒",
    comma="、",
    others=" ほか{count}名",
    late="遅れて届いた発言",
    continued="（続き）",
    reposted="（訂正）",
    retracted="この発言は取り消されました",
    paused="{start} 配信を一時停止しました。再開までの発言はここには載りません。",
    resumed="{end} 配信を再開しました。",
    limited="{start} 1日の上限時間に達したため、配信を止めました。上限は0時に戻ります。",
    interrupted="{start} から文字起こしが中断しています。",
    was_interrupted="{start} から {end} まで文字起こしが中断していました。",
    missing="{start} から {end} までの発言は取得できず、抜けている可能性があります。",
    missing_start="{end} より前の発言は取得できず、抜けている可能性があります。",
    filled="{end} までに抜けていた発言は、あとから補いました。",
    skipped="{start} から {end} までは配信を止めていたため、その間の発言は載せていません。",
    skipped_start="{end} から配信を始めました。それより前の発言は載せていません。",
    refused="{start} の発言は、投稿先に拒否されたため載せていません。",
    attached="文字起こしの全文",
    not_attached="投稿先に拒否されたため、文字起こしの全文は添付できませんでした。",
    withheld="［非公開］",
    now_paused="一時停止中です。この会議が終わると解除されます。",
    paused_ahead="一時停止中です。次の会議が終わるか、1時間以内に会議が始まらなければ解除されます。",
    paused_until_resumed="一時停止中です。resume するまで続きます。",
    now_resumed="配信を再開しました。",
    not_paused="一時停止していません。",
    relaying="{count}件の会議を配信中です。",
    idle="いま配信中の会議はありません。",
    unknown_channel=(
        "このチャンネルは配信先ではないため、何も変更していません。"
        "配信先のチャンネルで実行してください。ここに議事録が届いている場合は、"
        "同じアプリを使っている別のリレーがコマンドを受け取っています。"
        "リレーごとにアプリを分けてください。"
    ),
    commands_fail="原因: {cause}",
    usage="使い方: /minutes pause（一時停止） | resume（再開） | status（状態）",
    ask_after_stop="前回は Ctrl-C で止めました。止めていた間の発言も投稿しますか？",
    ask_before_join="この会議の、これより前の発言も投稿しますか？",
    warn_withheld=(
        "注意: {count}行は {destinations} に載せていない発言です（一時停止中、削除、拒否など）。"
        "{mark} の印が付いています。除くには --as {first} を付けてください。"
    ),
)

ENGLISH = Words(
    untitled="Voice channel transcript",
    unnamed="(no name)",
    live="Started {start} · live",
    relayed_late="relayed late, after it ended",
    header_again="continued",
    summary="Started {start} · ended after {duration} · speakers: {speakers} · lines: {count}",
    broken_off=(
        "Started {start} · interrupted after {duration} · speakers: {speakers} · lines: {count}"
    ),
    hours="{hours} h {minutes} min",
    minutes="{minutes} min",
    seconds="{seconds} s",
    comma=", ",
    others=" and {count} more",
    late="Arrived late",
    continued="(continued) ",
    reposted="(correction) ",
    retracted="this line was withdrawn",
    paused="{start} Paused. What is said until it resumes will not appear here.",
    resumed="{end} Resumed.",
    limited="{start} Stopped: the daily limit is reached. It resets at midnight.",
    interrupted="The transcript has been interrupted since {start}.",
    was_interrupted="The transcript was interrupted from {start} to {end}.",
    missing="Speech from {start} to {end} could not be fetched and may be missing.",
    missing_start="Speech before {end} could not be fetched and may be missing.",
    filled="Speech that was missing before {end} has been added late.",
    skipped="The relay was stopped from {start} to {end}. What was said then is not posted.",
    skipped_start="The relay began at {end}. What was said before is not posted.",
    refused="A line spoken at {start} is left out because this platform refused it.",
    attached="The whole transcript",
    not_attached="The transcript could not be attached, because this platform refused the file.",
    withheld="[withheld] ",
    now_paused="Paused until this meeting ends.",
    paused_ahead="Paused until the next meeting ends, or for an hour if none begins.",
    paused_until_resumed="Paused until you resume.",
    now_resumed="Resumed.",
    not_paused="Not paused.",
    relaying="Live meetings being relayed: {count}.",
    idle="No meeting is being relayed now.",
    unknown_channel=(
        "This channel is not a destination, so nothing was changed. Use the command where the "
        "minutes appear. If they appear here, another relay that shares this app took the command: "
        "give each relay an app of its own."
    ),
    commands_fail="Cause: {cause}",
    usage="Use /minutes pause | resume | status",
    ask_after_stop="The relay was stopped with Ctrl-C. Also post what was said since then?",
    ask_before_join="Also post what was said in this meeting before now?",
    warn_withheld=(
        "warning: lines withheld from {destinations} (paused, deleted or refused): {count}. "
        "They are marked {mark}. To leave them out, add --as {first}"
    ),
)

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

    def duration(self, seconds: float) -> str:
        minutes, rest = divmod(max(0, round(seconds)), 60)
        if minutes >= 60:
            return self.words.hours.format(hours=minutes // 60, minutes=minutes % 60)
        if minutes:
            return self.words.minutes.format(minutes=minutes)
        return self.words.seconds.format(seconds=rest)
