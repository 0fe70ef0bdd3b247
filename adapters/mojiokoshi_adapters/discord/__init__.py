"""Discord, through an incoming webhook."""

from mojiokoshi_adapters.discord.adapter import DiscordAdapter

__all__ = ["DiscordAdapter"]
