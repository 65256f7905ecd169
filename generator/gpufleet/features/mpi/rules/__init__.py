"""What keeps an MPI job from starting, or from being fast."""
