"""Puts the parts together and runs them: the process, its routes, and each use case."""
