"""The transcription service: its wire formats, its socket and its HTTP API."""
