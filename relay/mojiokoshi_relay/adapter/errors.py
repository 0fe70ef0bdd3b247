"""What an adapter's call may raise. The package's docstring draws them as a tree."""

from mojiokoshi_relay.util.errors import AdapterError
from mojiokoshi_relay.util.translation import Text


class RateLimited(AdapterError):
    """The platform asked for a wait: `seconds` long, if stated, for the `Limit` named `limit`.

    Without `limit`, only this destination's requests of this kind (posts, or edits) wait.
    """

    def __init__(self, seconds: float | None = None, limit: str | None = None) -> None:
        super().__init__(Text("the platform asked us to slow down"))
        self.seconds = seconds
        self.limit = limit


class NotSent(AdapterError):
    """The request certainly had no effect, and may work later."""


class OutcomeUnknown(AdapterError):
    """The request may have taken effect."""


class ContentRefused(AdapterError):
    """The platform will never take this content."""


class MessageGone(AdapterError):
    """The message to change, or the thread to post in, was deleted."""


class MessageLocked(AdapterError):
    """The message is still shown but can no longer be changed, or its thread takes no posts."""


class MessageReverted(MessageLocked):
    """`rewrite` removed the edits but can make no new one, so the first text shows for good."""
