"""Pairs of values to levels."""
