"""The MPI operator has neither a chart nor an OLM package, so it is installed from Git."""

from typing import Any

from gpufleet.catalog.stacks import Stack
from gpufleet.extension.building import pull_secret_names
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import Install, Kustomize
from gpufleet.spec import types
from gpufleet.yamltext import dump

_IMAGE = "mpioperator/mpi-operator"


def install(spec: types.Spec, stack: Stack) -> Install:
    return Kustomize(stack.git["mpi"], images={_IMAGE: f"docker.io/{_IMAGE}"}, patches=_patches)


def _patches(cluster: Cluster) -> list[dict[str, Any]]:
    pod = "/spec/template/spec"
    operations: list[dict[str, Any]] = []
    namespace = cluster.operators["mpi"].namespace
    if namespace != cluster.stack.git["mpi"].namespace:
        # The last of a repeated flag counts (kubeflow/mpi-operator cmd/mpi-operator/app/options).
        lock = f"--lock-namespace={namespace}"
        operations.append({"op": "add", "path": f"{pod}/containers/0/args/-", "value": lock})
    if secrets := pull_secret_names(cluster):
        operations.append({"op": "add", "path": f"{pod}/imagePullSecrets", "value": secrets})
    target = {"kind": "Deployment", "name": "mpi-operator"}
    return [{"target": target, "patch": dump(operations)}] if operations else []
