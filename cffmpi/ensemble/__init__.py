"""The result of a fit, its statistics and its file."""
