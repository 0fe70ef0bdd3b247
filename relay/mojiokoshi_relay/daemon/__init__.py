"""Runs a relay: its process, its sources and destinations, and the queues that actions fill."""
