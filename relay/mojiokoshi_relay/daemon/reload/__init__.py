"""Loads the config file again while the relay runs."""
