"""Optional Argo CD health checks, as a file for `kubectl patch`.

Never as an object: applying part of `argocd-cm` or of an ArgoCD object erases the user's settings.
"""

from __future__ import annotations

from functools import cache

from gpufleet.yamltext import dump

FILE = "argocd-health-checks.yaml"

_POLICY = """\
local state = obj.status and obj.status.state
if state == "ready" then
  return {status = "Healthy"}
elseif state == "error" or state == "ignore" or state == "ignored" then
  return {status = "Degraded", message = "state: " .. state}
end
return {status = "Progressing", message = "%s"}
"""
_WAITING = "waiting for the operands"
# Mellanox/network-operator pkg/state/state_ofed.go
_WAITING_FOR_NICS = (
    f"{_WAITING}; this never ends if a Mellanox node outside the pools has another OS or kernel"
)
_MPI_JOB = """\
for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
  if condition.status == "True" and condition.type == "Succeeded" then
    return {status = "Healthy", message = condition.message}
  elseif condition.status == "True" and condition.type == "Failed" then
    return {status = "Degraded", message = condition.message}
  end
end
return {status = "Progressing", message = "not finished"}
"""


@cache
def health_checks(*, openshift: bool) -> str:
    # None for Applications: the root would wait on it, and a sick node would block every commit.
    checks = {
        "resource.customizations.health.nvidia.com_ClusterPolicy": _POLICY % _WAITING,
        "resource.customizations.health.mellanox.com_NicClusterPolicy": _POLICY % _WAITING_FOR_NICS,
        "resource.customizations.health.kubeflow.org_MPIJob": _MPI_JOB,
    }
    return dump({"spec": {"extraConfig": checks}} if openshift else {"data": checks})
