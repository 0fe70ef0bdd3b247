"""A stand-in for the transcription service, and a sample meeting to play on it."""
