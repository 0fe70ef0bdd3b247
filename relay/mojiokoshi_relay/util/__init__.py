"""Helpers that know nothing of meetings."""
