"""Guarantees, the queues that are built from them, and the work in those queues."""
