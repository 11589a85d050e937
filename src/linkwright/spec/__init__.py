"""What to compare and how."""
