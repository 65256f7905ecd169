"""How each operator is installed."""

from typing import Annotated, Any, Literal

from gpufleet.spec import fields as f
from gpufleet.spec.fields import KUBERNETES, OPENSHIFT, Section, doc


class Operator(Section, frozen=True, kw_only=True):
    manage: Annotated[
        Literal["all", "config", "none"],
        doc("`config`: someone else installs it. `none`: emit nothing for it."),
    ] = "all"
    namespace: Annotated[f.Name | None, doc("Its namespace. Default: upstream's.")] = None
    version: Annotated[
        f.OperatorVersion | None, doc("The chart version, Git tag or, under OLM, first version.")
    ] = None
    repo: Annotated[
        f.Repo | None, doc("The chart or Git repository or, under OLM, the CatalogSource.")
    ] = None


class PackagedOperator(Operator, frozen=True, kw_only=True):
    channel: Annotated[f.Word | None, doc("The OLM channel.", OPENSHIFT)] = None
    approval: Annotated[
        Literal["Automatic", "Manual"],
        doc("With `Manual`, even the first install waits for a person.", OPENSHIFT),
    ] = "Automatic"
    values: Annotated[dict[str, Any], doc("Helm values, merged over ours.", KUBERNETES)] = {}


class GpuOperator(PackagedOperator, frozen=True, kw_only=True):
    policy_name: Annotated[
        f.ObjectName | None,
        doc("Default: `gpu-cluster-policy` on OpenShift, `cluster-policy` on Kubernetes."),
    ] = None


class SriovOperator(PackagedOperator, frozen=True, kw_only=True):
    resource_prefix: Annotated[
        f.ObjectName | None,
        doc("The prefix of VF resources. Default: `nvidia.com` in NVIDIA's chart.", KUBERNETES),
    ] = None


class Operators(Section, frozen=True, kw_only=True):
    nfd: Annotated[PackagedOperator, doc("Node Feature Discovery.")] = PackagedOperator()
    gpu: Annotated[GpuOperator, doc("The GPU Operator.")] = GpuOperator()
    network: Annotated[PackagedOperator, doc("The Network Operator.")] = PackagedOperator()
    sriov: Annotated[
        SriovOperator, doc("The SR-IOV operator. On Kubernetes it comes in the network chart.")
    ] = SriovOperator()
    mpi: Annotated[Operator, doc("The MPI operator, installed from Git.")] = Operator()
