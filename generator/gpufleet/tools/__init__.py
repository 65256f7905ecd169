"""Wrappers of other programs, and the schema cache."""
