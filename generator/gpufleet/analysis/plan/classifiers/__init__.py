"""Classifiers for the objects that belong to no one feature."""
