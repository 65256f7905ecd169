"""Shared workstations: groups and device modes that give each user only their own cards."""
