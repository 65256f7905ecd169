"""From built objects to files: bases, overlays, and the one writer."""
