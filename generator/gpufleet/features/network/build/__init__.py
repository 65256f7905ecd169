"""The NIC policy, the SR-IOV policies and the networks."""
