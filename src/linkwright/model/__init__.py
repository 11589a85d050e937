"""Patterns to parameters."""
