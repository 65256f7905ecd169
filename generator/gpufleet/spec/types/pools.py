"""Pools of like nodes, and the tenants that use them."""

from typing import Annotated, Literal

from msgspec import Meta, field

from gpufleet.spec import fields as f
from gpufleet.spec import limits
from gpufleet.spec.fields import KUBE, KUBERNETES, SCHEDULED, SLURM, Ignore, Section, doc
from gpufleet.spec.types.drivers import PoolDriver
from gpufleet.spec.types.fabrics import PoolFabric

SharingMode = Literal["time-slicing", "mps"]
_MACHINE: f.Where = {"machine": []}


class MigGroup(Section, frozen=True, kw_only=True):
    devices: Annotated[f.IndexList, doc("The GPUs that are cut this way.")] = "all"
    profiles: Annotated[
        dict[f.Profile, Annotated[int, Meta(ge=0, le=64)]],
        Meta(min_length=1),
        doc("The instances on each of those GPUs, as `<profile>: <count>`."),
    ]


class Sharing(Section, frozen=True, kw_only=True):
    mode: Annotated[SharingMode, doc("On Slurm, `time-slicing` means shards.")]
    replicas: Annotated[
        int,
        Meta(ge=2, le=limits.TIME_SLICES),
        Meta(extra_json_schema={"x-fix": "Use 2 or more. For no sharing, leave `sharing` out."}),
        doc("Shares of each GPU or MIG instance."),
    ]
    rename: Annotated[bool, doc("Advertise the shares under `.shared` names.", KUBE)] = False
    allow_multiple: Annotated[
        bool, doc("Let a pod ask for several shares, though they may all lie on one GPU.", KUBE)
    ] = False
    profiles: Annotated[
        list[f.Unit] | None,
        doc("Share only these MIG profiles; `gpu` means whole GPUs. Default: all.", KUBE),
    ] = None


class Autoscale(Section, frozen=True, kw_only=True):
    max: Annotated[int, Meta(ge=1, le=limits.NAMES), doc("The most nodes that it grows to.")]
    node_class: Annotated[
        f.ObjectName | None,
        doc("An EC2NodeClass that exists. With it, the pool is a Karpenter NodePool.", KUBERNETES),
    ] = None
    zone: Annotated[f.Word | None, doc("The one zone of its nodes, such as `us-east-1a`.")] = None


class Pool(Section, frozen=True, kw_only=True):
    machine: Annotated[
        f.Line | None,
        doc("A server or instance type that `gpufleet explain machines` lists."),
    ] = None
    gpu: Annotated[
        f.Line,
        doc("A catalogue id, or the card's name in any case and spacing.", unless=_MACHINE),
    ] = ""
    gpus_per_node: Annotated[
        int, Meta(ge=1, le=limits.GPUS_PER_NODE), doc("GPUs in each node.", unless=_MACHINE)
    ] = 0
    nodes: Annotated[
        f.RangeList | None,
        f.NODE_NAMES,
        doc("The nodes' names.", required={"platform": ["slurm", "workstation"]}),
    ] = None
    node_pattern: Annotated[
        f.Line | None,
        doc("For nodes that come and go: an RE2 expression for the whole name.", KUBE),
    ] = None
    node_count: Annotated[
        Annotated[int, Meta(ge=1, le=limits.NAMES)] | None,
        doc(
            "Without `nodes`: how many nodes to plan with. Alone, it makes the pool every node "
            "with this GPU that no other pool claims.",
            KUBE,
        ),
    ] = None
    autoscale: Annotated[
        Autoscale | None, doc("Instead of naming nodes: the pool grows from none.", KUBE)
    ] = None
    maintenance: Annotated[
        f.RangeList | None,
        f.NODE_NAMES,
        doc("Those of its nodes that take no new work. What runs there goes on.", SCHEDULED),
    ] = None
    nvlink_nodes: Annotated[
        Annotated[int, Meta(ge=2, le=18)] | None,
        doc("Nodes in one NVLink domain: 18 for an NVL72 rack. Installs the DRA driver.", KUBE),
    ] = None
    selector: Annotated[
        dict[f.LabelKey, f.LabelValue],
        f.PER_POD,
        doc("Labels that the nodes already carry. Default: `gpufleet.io/pool: <name>`.", KUBE),
    ] = {}
    cpus: Annotated[
        f.Cpus | None,
        doc(
            "CPUs of each node that workloads can use.", SCHEDULED, required=SLURM, unless=_MACHINE
        ),
    ] = None
    memory: Annotated[
        f.Bytes | None,
        doc(
            "Memory of each node. On Slurm, at most what `slurmd -C` prints.",
            SCHEDULED,
            required=SLURM,
            unless=_MACHINE,
        ),
    ] = None
    mig: Annotated[
        list[MigGroup],
        Meta(max_length=limits.GPUS_PER_NODE),
        doc("MIG layouts. GPUs that none lists stay whole.", SCHEDULED),
    ] = []
    mig_strategy: Annotated[
        Literal["mixed", "single"],
        doc("`mixed` advertises `nvidia.com/mig-<profile>`, `single` `nvidia.com/gpu`.", KUBE),
    ] = "mixed"
    sharing: Annotated[Sharing | None, doc("Several users on one GPU.", SCHEDULED)] = None
    mig_reboot: Annotated[
        bool, doc("Let the MIG manager reboot nodes, as cloud VMs need. Acts cluster-wide.", KUBE)
    ] = False
    config_name: Annotated[
        f.Word | None,
        doc("The key of its MIG and device-plugin configs. Default: the pool's name.", KUBE),
    ] = None
    taints: Annotated[
        list[f.Taint],
        f.PER_POD,
        doc("Taints to put on its nodes. Its workloads tolerate them.", KUBE),
    ] = []
    tolerate: Annotated[
        list[f.Taint], f.PER_POD, doc("Taints that someone else puts on its nodes.", KUBE)
    ] = []
    labels: Annotated[dict[f.LabelKey, f.LabelValue], doc("More node labels.", KUBE)] = {}
    node_os: Annotated[
        f.NodeOS | None, doc("These nodes' OS, if not the cluster's `nodeOS`.", KUBERNETES)
    ] = field(default=None, name="nodeOS")
    driver: Annotated[
        PoolDriver | None, doc("Overrides of the cluster's `driver`; needs `driver.perPool`.", KUBE)
    ] = None
    fabrics: Annotated[dict[f.Name, PoolFabric], doc("Its ports on each fabric.", KUBE)] = {}
    pci_addresses: Annotated[
        f.RangeList | None,
        f.CARD_ADDRESSES,
        doc("The cards, in index order. Default: PCI order, as in `nvidia-smi`.", f.WORKSTATION),
    ] = None
    ignore: Ignore = {}


_Units = Annotated[int, Meta(ge=0, le=10**9)]
# By pool, and then by profile where the pool offers several.
Amounts = dict[f.Name, _Units | dict[f.Unit, _Units]]


class Tenant(Section, frozen=True, kw_only=True):
    users: Annotated[
        list[f.Line],
        doc(
            "Users who may edit its namespace, or open its cards on a workstation.",
            {"platform": ["openshift", "kubernetes", "workstation"]},
        ),
    ] = []
    groups: Annotated[
        list[f.Line], doc("Groups who may edit its namespace, or use its partitions.", SCHEDULED)
    ] = []
    pools: Annotated[list[f.Name] | None, doc("The pools that it may use. Default: all.")] = None
    quota: Annotated[
        dict[f.Unit, _Units] | None,
        doc("Units at once, by `gpu` or MIG profile. Other GPU resources get 0.", KUBE),
    ] = None
    guaranteed: Annotated[
        Amounts | None,
        doc(
            "Units that it can always have: `{<pool>: 8}`, or `{<pool>: {<profile>: 8}}`. Its "
            "work is then queued.",
            KUBE,
        ),
    ] = None
    borrow: Annotated[
        bool | Amounts | None,
        doc(
            "Whether it may also use what is idle in its pools, or how much, written like "
            "`guaranteed`. Default: true. Its work is then queued.",
            KUBE,
        ),
    ] = None
    privileged: Annotated[
        bool, doc("Give its MPI and RDMA workloads the SCC or Pod Security level they need.", KUBE)
    ] = False
    devices: Annotated[
        f.IndexList | None,
        doc("The cards that its users may open.", f.WORKSTATION, required=f.WORKSTATION),
    ] = None

    @property
    def is_queued(self) -> bool:
        return self.guaranteed is not None or self.borrow is not None
