"""How each operator is installed."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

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
    """`Features.fields` derives the class that has a key for each feature's operator."""

    if TYPE_CHECKING:
        # Those that code reads by name.
        nfd: ClassVar[PackagedOperator]
        gpu: ClassVar[GpuOperator]
        network: ClassVar[PackagedOperator]
        sriov: ClassVar[SriovOperator]
        mpi: ClassVar[Operator]
        kueue: ClassVar[PackagedOperator]
