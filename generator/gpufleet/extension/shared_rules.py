"""The rules that several features check. Each is declared here, and checked in their folders."""

from collections.abc import Iterator

from gpufleet.extension.built import HASH_LENGTH
from gpufleet.extension.rules import Problem, error, warning
from gpufleet.findings import KeyPath
from gpufleet.model.cluster import Workload

LABEL_LENGTH = 63

NAME_TOO_LONG = error(
    "name-too-long",
    reason="A derived name also serves as a label's value, a volume's name or a host name, which "
    "hold 63 characters. Open MPI 4 fails on an MPIJob's name of over 40.",
    fix="Use a shorter name.",
    source="Kubernetes' rules for names; open-mpi/ompi orte/mca/regx/fwd/",
)
NOT_A_HOST_NAME = error(
    "name-not-a-host-name",
    reason="A Service's name must start with a letter, and Open MPI 4 reads the digits in a host "
    "name as a number that must fit an int.",
    fix="Start the name with a letter, and keep its numbers under ten digits.",
    source="kubeflow/mpi-operator pkg/apis/kubeflow/validation/validation.go",
)
NO_EFFECT = error(
    "key-has-no-effect",
    reason="Another key, or the lack of one, leaves this key with nothing to do, so the cluster "
    "would not get what it says. A key that a shared parent sets for other clusters passes.",
    fix="Remove the key, or change the one that the message names.",
    source="gpufleet's spec format",
)
UNUSED = warning(
    "setting-unused",
    reason="Nothing in this cluster needs the part that its own file configures. What a shared "
    "parent sets passes.",
    fix="Remove it, or move it to a shared parent.",
    source="gpufleet's spec format",
)
NODE_TWICE = error(
    "node-in-two-pools",
    reason="A node can have one pool's labels and configuration. The other pool's would be lost "
    "in silence, and its GPUs counted twice.",
    fix="Keep each node in one pool.",
    source="kubernetes-sigs/node-feature-discovery pkg/nfd-master/nfd-master.go",
)
RESERVED_LABEL = error(
    "label-reserved",
    reason="gpufleet or an operator writes this label, or the pool selects on it. A second value "
    "would give nodes the wrong config, or undo a pause during an upgrade.",
    fix="Remove the label.",
    source="NVIDIA/gpu-operator controllers/state_manager.go",
)
VERSION_NOT_SUPPORTED = error(
    "version-not-supported",
    reason="OpenShift's catalog holds an operator only for the versions that its bundle declares, "
    "and a chart before 26.7 always makes a ClusterPolicy of its own.",
    fix="Use a `stack` and operator versions that go with the platform's `version`.",
    source="NVIDIA/gpu-operator and Mellanox/network-operator bundle/metadata/annotations.yaml",
)
VERSION_NOT_TESTED = warning(
    "version-not-tested",
    reason="NVIDIA does not list this platform version for the stack, or the operator is not of "
    "the line that gpufleet builds and checks the policy for.",
    fix="Use versions that go with the stack.",
    source="NVIDIA/cloud-native-docs gpu-operator/platform-support.rst",
)
VALUE_BREAKS_STACK = error(
    "helm-value-breaks-stack",
    reason="The other components rely on this value: on one ClusterPolicy, one NFD, its PCI "
    "labels, and the names of the VF resources.",
    fix="Remove the value.",
    source="the values.yaml of the GPU Operator's, the Network Operator's and NFD's charts",
)
NO_DRIVER_IMAGE = error(
    "driver-image-missing",
    reason="NVIDIA builds driver images for whole versions and a few operating systems, and "
    "precompiled ones for Ubuntu alone. The pod would fail to pull.",
    fix="Use `preinstalled: true`, or name your own build in `image`.",
    source="NVIDIA/cloud-native-docs gpu-operator/platform-support.rst",
)
UNSIGNED_DRIVER = error(
    "secure-boot-unsigned-driver",
    reason="A module that is compiled on the node is unsigned, and so is every NIC driver image "
    "of NVIDIA's. Under Secure Boot the kernel refuses them.",
    fix="Use a preinstalled or precompiled GPU driver, and a preinstalled or signed NIC driver.",
    source="NVIDIA/cloud-native-docs gpu-operator/precompiled-drivers.rst; "
    "Mellanox/network-operator-docs platform-support.rst",
)
NO_PACKAGES = error(
    "airgap-needs-package-mirror",
    reason="A driver that compiles on the node first installs kernel headers and a compiler.",
    fix="Set `airgap.packageRepoConfig` to a ConfigMap that holds your package mirror's "
    "repository files, or use a preinstalled or precompiled driver.",
    source="Mellanox/network-operator-docs docs/advanced/proxy-airgapped.rst",
)
ONLY_NODE_DRAINED = warning(
    "only-node-drained",
    reason="A drain evicts the operator that waits for it. On a cluster's only worker nothing can "
    "start again, so the drain never ends. The spec does not list nodes without GPUs.",
    fix="If the cluster has no other worker, turn the drain off. Otherwise `ignore` this.",
    source="Mellanox/network-operator-docs openshift/deployment-guide-openshift.rst",
)
BROKEN_GPU_POLICY = error(
    "gpu-policy-broken",
    reason="With this change the GPU Operator deploys no driver, misses a pool's nodes, cannot "
    "find a pool's config, or leaves a node cordoned in an upgrade.",
    fix="Take this out of the patch.",
    source="NVIDIA/gpu-operator controllers/object_controls.go",
)
HIDDEN_FROM_CAPACITY = warning(
    "patch-changes-capacity",
    reason="Rules and capacity take what nodes advertise from the spec, not from a patched config.",
    fix="Say it with the pool's `sharing`, `mig` or `fabrics` instead.",
    source="gpufleet's spec format",
)
MEMORY_AT_RISK = warning(
    "gpu-memory-at-risk",
    reason="Time slices share a card's memory without limits, so a pod that needs more than its "
    "part fails once the others use theirs. The default Stable Diffusion model needs about 2.3 GB.",
    fix="Lower the pool's `sharing.replicas`, or use a pool of whole GPUs or MIG instances.",
    source="NVIDIA/cloud-native-docs gpu-operator/gpu-sharing.rst",
)
CLAIM_UNUSABLE = error(
    "claim-cannot-be-shared",
    reason="A ReadWriteOnce claim serves one node, ReadWriteOncePod one pod, and nothing can fill "
    "a new ReadOnlyMany claim.",
    fix="Use `accessMode: ReadWriteMany`, with a storage class that has it.",
    source="Kubernetes' access modes of persistent volumes",
)
MODEL_TOO_LARGE = error(
    "model-does-not-fit",
    reason="The download fills the claim, and the pod never starts.",
    fix="Raise `storage.size`, or remove it.",
    source="the size of the model's files",
)
NO_MONITOR_LABELS = warning(
    "monitor-without-labels",
    reason="By default, kube-prometheus-stack takes only the monitors and rules that are labelled "
    "with its release's name, and ignores the others without an error.",
    fix="Set `monitoring: {labels: {release: <its Helm release>}}`. If your Prometheus selects "
    "everything, `ignore` this.",
    source="prometheus-community/helm-charts charts/kube-prometheus-stack/values.yaml",
)
FORBIDDEN = error(
    "forbidden-object",
    reason="Pruning a Node or another's Namespace deletes it, applying part of Argo CD's settings "
    "erases the rest, and a second policy, NFD or OperatorGroup is ignored or blocks the first.",
    fix="Remove the object.",
    source="argoproj/argo-cd docs/user-guide/sync-options.md; NVIDIA/gpu-operator controllers/",
)
DANGLING = error(
    "dangling-reference",
    reason="An object names one that a patch removed or renamed, or a config, network or address "
    "pool that the tree should hold and does not.",
    fix="Correct the name, or carry the object in `manifests`.",
    source="NVIDIA/gpu-operator controllers/object_controls.go; k8snetworkplumbingwg/multus-cni",
)
NOT_IN_TREE = warning(
    "reference-not-in-tree",
    reason="A patched or carried object names something that the tree lacks, in a namespace that "
    "the tree creates. Until someone else makes it, the pod cannot start.",
    fix="Correct the name, or carry the object in `manifests`.",
    source="the kubelet",
)


def too_long(path: KeyPath, what: str, length: int, most: int) -> Iterator[Problem]:
    if length > most:
        message = f"{what} would have {length} characters, and may have {most}"
        yield Problem(path, message, f"Shorten the name by {length - most}.")


def hashed_name_too_long(workload: Workload, kind: str, most: int) -> Iterator[Problem]:
    length = len(workload.name) + len("-") + HASH_LENGTH
    return too_long(workload.path, f"with its hash, the {kind}'s name", length, most)
