"""The resolved cluster. Each fact that two objects must agree on is derived here, once."""
