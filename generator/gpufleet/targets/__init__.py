"""Back ends: each turns the model into objects or files, and touches nothing outside."""
