"""Blocking rules, their search, and the scan."""
