"""Assignment, thresholds and clusters."""
