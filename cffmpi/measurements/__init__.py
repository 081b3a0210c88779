"""The measurement table, its readers and the catalogue."""
