"""The log of review decisions, and what they do to a run."""
