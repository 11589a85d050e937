"""Procedures that a spec states: passes, rules, assignment, thresholds and the match update."""
