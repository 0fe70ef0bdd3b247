"""Relays live transcripts. Only `mojiokoshi_relay.adapter` is public; the rest may change."""
