"""Numba code that knows only arrays, with one replica in each SIMD lane."""
