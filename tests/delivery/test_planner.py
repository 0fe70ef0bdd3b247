"""The planner alone: no store, no clock and no socket."""

from datetime import UTC
from unittest.mock import Mock

from hypothesis import given, settings
from hypothesis import strategies as st

from mojiokoshi_relay.adapter import Receipt
from mojiokoshi_relay.delivery import planner
from mojiokoshi_relay.delivery.backlog import Backlog
from mojiokoshi_relay.delivery.outcomes import Outcomes
from mojiokoshi_relay.delivery.packing import Packer, content_of
from mojiokoshi_relay.delivery.planner import BudgetState, FeedView
from mojiokoshi_relay.model.messages import Action, Request
from mojiokoshi_relay.model.transcript import Line
from mojiokoshi_relay.store.messages import FeedState
from mojiokoshi_relay.util.wording import ENGLISH, Style

STYLE = Style(ENGLISH, UTC)
ROOM = 100


def fullness(content):
    return sum(10 + len(line.text) for line in content.lines) / ROOM


class Bench:
    """Plays the worker's part, and the platform's."""

    def __init__(self):
        self.now, self.change, self.newest = 0.0, 0, {}
        self.backlog = Backlog(STYLE, 0, lambda line: None)
        meeting = Mock(clock=lambda: self.now, withheld={})
        self.outcomes = Outcomes(0, FeedState([], None, [], 0), self.backlog, meeting)
        self.platform = {}
        self.requests = 0

    def hear(self, who, text):
        self.change += 1
        earlier = self.newest.get(who)
        number, heard_at = (
            (earlier.number, earlier.heard_at) if earlier else (self.change, self.now)
        )
        self.newest[who] = line = Line(
            *(number, self.change, str(who), self.change, bool(earlier), "", "", str(who), text),
            *(who, who, who, heard_at, self.now, False),
        )
        self.backlog.observe(line, self.change)

    def turn(self, budget, outcome="ok"):
        view = FeedView(newest=self.outcomes.newest, refinement_seconds=5)
        for step in planner.steps(self.backlog, view, budget, self.now):
            body = planner.compose(step, self.backlog, view, Packer(fullness, STYLE))
            if step.due_at <= self.now and body is not None:
                return self._request(step.message, body, outcome)

    def shown(self):
        texts = {}
        for lines in self.platform.values():
            for line in lines:
                first = line.speaker not in texts
                assert first != line.text.startswith(ENGLISH.continued), "a line stands twice"
                piece = line.text.removeprefix(ENGLISH.continued)
                texts[line.speaker] = texts.get(line.speaker, "") + piece
        return texts

    def _request(self, message, body, outcome):
        self.requests += 1
        action = Action.POST if message is None else Action.EDIT if body.parts else Action.DELETE
        message = message or self.outcomes.new_message("")
        self.outcomes.begin(Request("", action, message, body, self.now))
        assert fullness(content_of(body)) <= 1
        if outcome in ("ok", "reply lost"):
            self.platform[message.number] = content_of(body).lines
        if outcome.endswith("lost") and action is Action.EDIT:
            self.outcomes.doubted()
        elif outcome in ("ok", "reply lost"):
            self.outcomes.succeeded(Receipt(str(message.number)))
        else:
            self.outcomes.abandoned()


texts = st.one_of(
    st.sampled_from(["", "A", "B"]), st.text("あい。x", max_size=40), st.text("う。", min_size=90)
)
outlooks = st.builds(
    BudgetState,
    shared=st.booleans(),
    interval=st.sampled_from([0, 1, 5]),
    pressure=st.sampled_from([0, 0.5, 1]),
    relief=st.just(0.1),
    queued=st.integers(0, 30),
    behind=st.sampled_from([0, 1]),
)
events = st.one_of(
    st.tuples(st.just("hear"), st.integers(0, 5), texts),
    st.tuples(
        st.just("turn"), outlooks, st.sampled_from(["ok", "ok", "refused", "lost", "reply lost"])
    ),
)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from([0, 0.5, 4, 35]), events), min_size=5, max_size=40))
def test_whatever_happens_each_line_ends_shown_once_in_its_newest_text(history):
    bench = Bench()
    for seconds, (kind, *arguments) in history:
        bench.now += seconds
        getattr(bench, kind)(*arguments)
    for _ in range(200):
        bench.now += 1
        bench.turn(BudgetState())
    assert bench.backlog.size == 0
    assert bench.shown() == {str(who): line.text for who, line in bench.newest.items() if line.text}


def test_lines_are_sorted_within_a_message_and_unchanged_text_costs_nothing():
    bench = Bench()
    bench.hear(2, "later")
    bench.hear(1, "earlier")
    bench.turn(BudgetState())
    bench.hear(1, "earlier")
    bench.turn(BudgetState())
    assert [line.text for line in bench.platform[1]] == ["earlier", "later"]
    assert bench.requests == 1


def test_a_line_that_outgrows_its_message_does_not_split_its_neighbour():
    bench = Bench()
    bench.hear(1, "あ")
    bench.hear(2, "はい")
    bench.turn(BudgetState())
    bench.hear(1, "あ" * 150)
    bench.hear(2, "はい、そうです")
    for _ in range(3):
        bench.turn(BudgetState())
    assert bench.platform[1][1].text == "はい、そうです"
    assert bench.shown() == {"1": "あ" * 150, "2": "はい、そうです"}
