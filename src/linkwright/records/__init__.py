"""Read, clean and write tables."""
