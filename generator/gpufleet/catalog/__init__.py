"""Facts kept as data files: GPUs, MIG layouts, stacks and upstream schemas."""
