"""What KEDA's ScaledObjects let their targets grow to."""

from collections.abc import Iterable

from gpufleet.kube.objects import Object, dig, text

# The kind, namespace and name.
Target = tuple[str, str, str]


def target_of(scaler: Object) -> Target:
    kind, name = (text(scaler, "spec", "scaleTargetRef", key) for key in ("kind", "name"))
    return kind or "Deployment", text(scaler, "metadata", "namespace"), name


def replica_range(scaler: Object) -> tuple[int, int]:
    """With KEDA's defaults (kedacore/keda apis/keda/v1alpha1/scaledobject_types.go)."""
    least, most = (dig(scaler, "spec", key) for key in ("minReplicaCount", "maxReplicaCount"))
    return least if isinstance(least, int) else 0, most if isinstance(most, int) else 100


def most_replicas(scalers: Iterable[Object]) -> dict[Target, int]:
    return {target_of(each): replica_range(each)[1] for each in scalers}
