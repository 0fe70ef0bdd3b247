"""Speaks the transcription service's protocol. Knows no store and no config."""
