"""Decides what a transcript says. The only code that makes or changes a line."""
