"""What a person asks for or reads, from any process. No action starts a relay or serves HTTP."""
