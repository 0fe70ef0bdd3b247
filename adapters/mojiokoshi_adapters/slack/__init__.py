"""Slack, as a bot: posts and edits by the Web API, `/minutes` by Socket Mode."""

from mojiokoshi_adapters.slack.adapter import SlackAdapter

__all__ = ["SlackAdapter"]
