"""Error estimates, samples, and evaluation against truth."""
