"""Users' specs: reading with positions, inheritance, validation and the typed result."""
