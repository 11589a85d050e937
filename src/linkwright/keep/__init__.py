"""Keeping a saved linkage: updates, earlier states, lookups, releases and erasure."""
