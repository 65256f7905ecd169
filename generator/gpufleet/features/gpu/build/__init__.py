"""The ClusterPolicy, and the objects that it names."""
