"""Launchers, ranks, signals and SLURM."""
