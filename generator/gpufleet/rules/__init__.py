"""Rules: one module for each area, found automatically. A rule is a small function."""
