"""The web page: its routes and templates, and what only they need."""
