"""What a feature's `impacts` are written with. `descriptors.py` is the place to start."""
