"""An invented meeting, and a player that speaks it as the service would."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mojiokoshi_relay.demo.session import StandInSession

TITLE = "リリース前の打ち合わせ"

_PARTIALS = 3


class Turn(NamedTuple):
    """One utterance of the sample. Times are seconds from the start of the meeting."""

    start: float
    end: float
    speaker: str
    text: str
    refined: str | None = None
    refined_after: float = 2.5
    """The seconds from `end` until the refined text comes."""


SAMPLE = (
    Turn(0.0, 1.5, "佐藤", "おはようございます。始めましょう。"),
    Turn(
        2.0,
        5.0,
        "佐藤",
        "今日は新しい昨日の後悔についてです",
        "今日は新しい機能の公開についてです。",
    ),
    Turn(5.5, 9.0, "鈴木", "テストは全部通りました。残りは手順書だけです。"),
    Turn(7.5, 8.2, "高橋", "おお、早いですね。"),
    Turn(
        9.5,
        12.5,
        "佐藤",
        "では金曜の一時に開始でどうですか",
        "では、金曜の七時に開始でどうですか。",
    ),
    Turn(13.0, 17.0, "高橋", "朝なら利用者が少ないので、私は賛成です。"),
    Turn(15.0, 16.0, "鈴木", "私も大丈夫です。"),
    Turn(17.5, 21.0, "鈴木", "データの以降に十五分かかります", "データの移行に十五分かかります。"),
    Turn(21.5, 25.0, "高橋", "お知らせは @everyone を付けて送りますか？"),
    Turn(25.5, 28.5, "佐藤", "いえ、朝早いので通知は鳴らさないでおきましょう。"),
    Turn(
        29.0, 32.5, "高橋", "では私が文面を書いて協友します", "では、私が文面を書いて共有します。"
    ),
    Turn(33.0, 36.0, "鈴木", "手順書は水曜までに治します", "手順書は水曜までに直します。"),
    Turn(36.5, 39.0, "佐藤", "お願いします。今日は以上です。"),
    Turn(38.5, 40.0, "高橋", "お疲れさまでした。"),
)


async def play(session: StandInSession, turns: Iterable[Turn], speed: float = 1) -> None:
    """Speaks the turns in time. Returns after the last revision, and leaves the session going."""
    turns = list(turns)
    revisions = [(index, *said) for index, turn in enumerate(turns) for said in _revisions(turn)]
    revisions.sort(key=lambda revision: revision[1])
    now = asyncio.get_running_loop().time
    began, began_on_the_wall = now(), time.time()
    ids: dict[int, str] = {}
    for index, at, stage, text in revisions:
        await asyncio.sleep(max(0, began + at / speed - now()))
        turn = turns[index]
        started_at = began_on_the_wall + turn.start / speed
        ids[index] = session.say(turn.speaker, text, stage, ids.get(index), started_at)


def _revisions(turn: Turn) -> Iterator[tuple[float, str, str]]:
    for step in range(1, _PARTIALS + 1):
        share = step / (_PARTIALS + 1)
        so_far = turn.text[: max(1, round(len(turn.text) * share))]
        yield turn.start + (turn.end - turn.start) * share, "partial", so_far
    yield turn.end, "final", turn.text
    if turn.refined is not None:
        yield turn.end + turn.refined_after, "refined", turn.refined
