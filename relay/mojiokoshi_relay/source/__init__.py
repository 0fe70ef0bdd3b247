"""Decides which sessions to listen to, and misses nothing of them."""
