"""What NFD would refuse, or read as something else."""
