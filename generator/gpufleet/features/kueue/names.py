"""The labels, annotations and names by which Kueue's objects and the workloads find each other."""

from gpufleet.model.cluster import Pool

API = "kueue.x-k8s.io/v1beta2"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
# Red Hat's operator goes by this label and no other, so it serves on both platforms.
MANAGED_LABEL = "kueue.openshift.io/managed"
REQUIRED_TOPOLOGY = "kueue.x-k8s.io/podset-required-topology"
PREFERRED_TOPOLOGY = "kueue.x-k8s.io/podset-preferred-topology"
ANY_TOPOLOGY = "kueue.x-k8s.io/podset-unconstrained-topology"
TOPOLOGY_KEYS = (REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY, ANY_TOPOLOGY)

# A LocalQueue of this name takes whatever names no queue.
LOCAL_QUEUE = "default"
COHORT = "gpufleet"
TOPOLOGY = "nvlink-racks"
ANY_NODE = "any-node"
# What a queue counts an NVLink channel as.
CHANNEL = "gpufleet.io/nvlink-channel"


def flavor_name(pool: Pool) -> str:
    """A flavor's topology cannot be changed, so one that gets a topology is another object."""
    return f"{'racks' if pool.spec.nvlink_nodes else 'pool'}-{pool.name}"


def pool_name(flavor: str) -> str:
    return flavor.partition("-")[2] if flavor.startswith(("racks-", "pool-")) else flavor
