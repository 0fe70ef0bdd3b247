"""Benchmarks: `python -m bench [lag|synapse|scale]`."""
