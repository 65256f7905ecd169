"""Optional Argo CD health checks, as a file for `kubectl patch`.

Never as an object: applying part of `argocd-cm` or of an ArgoCD object erases the user's settings.
"""

from gpufleet.model.cluster import Cluster
from gpufleet.yamltext import dump

FILE = "argocd-health-checks.yaml"


def health_checks(cluster: Cluster) -> str:
    # None for Applications: the root would wait on it, and a sick node would block every commit.
    checks = {
        f"resource.customizations.health.{each.group}_{kind}": each.health_check
        for kind, each in cluster.features.custom_resources.items()
        if each.health_check
    }
    return dump({"spec": {"extraConfig": checks}} if cluster.is_openshift else {"data": checks})
