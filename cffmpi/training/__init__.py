"""Turn a problem into an ensemble."""
