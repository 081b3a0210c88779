"""The run card, and its compilation into the kernels' arrays."""
