"""Differential testing: random programs in the formula language, run by Sinter and bounded by NumPy."""
