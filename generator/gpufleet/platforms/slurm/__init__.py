"""Slurm: config files, MPS hooks, batch scripts and a CycleCloud project."""
