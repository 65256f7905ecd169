"""Rules that hold on more than one platform."""
