"""Shared helpers, and the relay's own words."""
