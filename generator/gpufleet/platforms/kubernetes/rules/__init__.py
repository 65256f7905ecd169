"""Rules about objects, whichever feature or user made them."""
