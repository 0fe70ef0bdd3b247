"""Several relays on one store: who holds which source."""
