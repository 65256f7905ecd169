"""The one definition of the spec. The JSON Schemas and the reference are generated from it."""

from typing import Annotated, Literal

from msgspec import Meta, field

from gpufleet.catalog.gpus import Gpu
from gpufleet.spec import fields as f
from gpufleet.spec.fields import KUBE, KUBERNETES, SCHEDULED, SLURM, Ignore, Section, doc
from gpufleet.spec.types.delivery import AirGap, GitOps, Manifest, Patch
from gpufleet.spec.types.drivers import Driver, NicDriver, PoolDriver, Proxy, Toolkit
from gpufleet.spec.types.fabrics import Fabric, PoolFabric
from gpufleet.spec.types.monitoring import Monitoring
from gpufleet.spec.types.operators import Operator, Operators, PackagedOperator
from gpufleet.spec.types.pools import Amounts, Pool, Sharing, SharingMode, Tenant
from gpufleet.spec.types.workloads import (
    PRIORITIES,
    Distributed,
    MinBandwidth,
    ModelFiles,
    Replicated,
    Run,
    SecretKey,
    Served,
    Storage,
    Workload,
)

Platform = Literal["openshift", "kubernetes", "slurm", "workstation"]


class Spec(Section, frozen=True, kw_only=True):
    api_version: Annotated[Literal["gpufleet/v1"], doc("The version of this format.")]
    name: Annotated[f.Name | None, doc("Default: the file's stem. Never inherited.")] = None
    platform: Annotated[Platform, doc("What the machines run.")]
    version: Annotated[
        f.PlatformVersion | None,
        doc("The platform's version, also as kubectl prints it.", SCHEDULED, required=SCHEDULED),
    ] = None
    stack: Annotated[
        str | None,
        f.checked("stack"),
        doc(
            "A set of versions and defaults: 26.7-2, 26.7, and on OpenShift also 26.3.",
            KUBE,
            required=KUBE,
        ),
    ] = None
    pools: Annotated[dict[f.Name, Pool], Meta(min_length=1), doc("Nodes that are alike.")]
    tenants: Annotated[dict[f.Name, Tenant], doc("Who may use what.")] = {}
    workloads: Annotated[dict[f.Name, Workload], doc("What runs.", SCHEDULED)] = {}
    gpu_models: Annotated[dict[f.Word, Gpu], doc("Cards that the catalogue lacks.")] = {}
    ignore: Ignore = {}
    distribution: Annotated[
        Literal["generic", "rke2", "k3s", "k0s", "microk8s", "gke", "eks", "aks", "talos"],
        doc(
            "Sets the container runtime's paths, and what else the operator needs. A `version` "
            "such as v1.34.2+k3s1 changes the default.",
            KUBERNETES,
        ),
    ] = "generic"
    node_os: Annotated[
        f.NodeOS | None,
        doc(
            "The nodes' OS, such as `ubuntu24.04`, which ends the drivers' image tags. The images "
            "`al2023`, `bottlerocket`, `cos` and `talos` get their driver elsewhere.",
            KUBERNETES,
        ),
    ] = field(default=None, name="nodeOS")
    secure_boot: Annotated[bool, doc("The nodes refuse unsigned kernel modules.", KUBE)] = False
    proxy: Annotated[
        Proxy | None, doc("For both drivers' builds and the model download.", KUBE)
    ] = None
    operators: Annotated[
        Operators, doc("How each operator is installed, if the spec needs it.", KUBE)
    ] = Operators()
    driver: Annotated[Driver, doc("The GPU driver.", KUBE)] = field(default_factory=Driver)
    toolkit: Annotated[Toolkit, doc("The container toolkit.", KUBE)] = Toolkit()
    nic_driver: Annotated[NicDriver, doc("The NIC driver of pools on a fabric.", KUBE)] = field(
        default_factory=NicDriver
    )
    pull_secrets: Annotated[
        list[f.ObjectName],
        f.PER_POD,
        doc("Image pull secrets of operators, operands and workloads.", KUBE),
    ] = []
    fabrics: Annotated[dict[f.Name, Fabric], doc("RDMA networks.", KUBE)] = {}
    gitops: Annotated[
        GitOps | None, doc("The sync engine. Without it, you apply the tree by hand.", KUBE)
    ] = None
    airgap: Annotated[AirGap | None, doc("Mirrors for a site without internet.", KUBE)] = None
    monitoring: Annotated[Monitoring | None, doc("Adds metrics, alerts and a dashboard.", KUBE)] = (
        None
    )
    models: Annotated[
        dict[f.ModelName, ModelFiles], doc("Models for `vllm` that the catalogue lacks.", KUBE)
    ] = {}
    patches: Annotated[
        dict[f.Name, Patch], doc("Changes to the built objects, in order.", KUBE)
    ] = {}
    manifests: Annotated[dict[f.Name, Manifest], doc("Your own objects.", KUBE)] = {}
    cyclecloud: Annotated[bool, doc("Also write a CycleCloud cluster-init project.", SLURM)] = False
