"""The one definition of the spec. The JSON Schemas and the reference are generated from it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from gpufleet.catalog.gpus import Gpu
from gpufleet.spec import fields as f
from gpufleet.spec import limits
from gpufleet.spec.fields import KUBE, KUBERNETES, OPENSHIFT, SCHEDULED, SLURM, Section, doc

Platform = Literal["openshift", "kubernetes", "slurm", "workstation"]
SharingMode = Literal["time-slicing", "mps"]
AccessMode = Literal["ReadWriteOnce", "ReadWriteMany", "ReadOnlyMany", "ReadWriteOncePod"]
Ignore = Annotated[
    dict[str, f.Line], doc("Rules to silence here, as `<rule id>: <reason>`. Not schema errors.")
]


def _types(*names: str) -> f.Where:
    return {"type": list(names)}


_PER_POD = Meta(max_length=limits.PER_POD)
_SRIOV: f.Where = {"mode": ["sriov"]}
_MANAGED: f.Where = {"mode": ["sriov", "shared"]}
_ETHERNET: f.Where = {"link": ["ethernet"]}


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


class DriverUpgrade(Section, frozen=True, kw_only=True):
    auto: Annotated[
        bool | None, doc("Replace a changed driver node by node, unattended. Default: true.")
    ] = None
    max_parallel: Annotated[
        Annotated[int, Meta(ge=1, le=limits.NAMES)] | None,
        doc("Nodes upgraded at once; of GPU nodes, a quarter at most. Default: 1."),
    ] = None
    drain: Annotated[
        bool | Literal["force"] | None,
        doc(
            "Drain the whole node; `force` also evicts pods that have no controller. "
            "Default: false for the GPU driver, `force` for the NIC driver."
        ),
    ] = None


class PoolDriver(Section, frozen=True, kw_only=True):
    version: Annotated[
        f.DriverVersion | None, doc("The driver's version. Default: the stack's.")
    ] = None
    image: Annotated[f.ImageName | None, doc("Your own driver image, without its tag.")] = None
    kernel_module: Annotated[
        Literal["auto", "open", "proprietary"] | None, doc("The module to load. Default: `auto`.")
    ] = None
    precompiled: Annotated[
        bool | None, doc("Use a signed image built for the node's kernel; only the branch counts.")
    ] = None
    peermem: Annotated[
        bool | None,
        doc("Legacy GPUDirect RDMA, for which every node needs the NIC driver. Off means DMA-BUF."),
    ] = None
    gdrcopy: Annotated[bool | None, doc("Also load the GDRCopy module.")] = None
    parameters: Annotated[
        dict[
            Annotated[
                str,
                f.text(
                    r"(?:nvidia-(?:uvm|modeset|peermem)\.)?[A-Za-z][A-Za-z0-9_]*",
                    "a parameter such as NVreg_EnableGpuFirmware or nvidia-uvm.uvm_disable_hmm",
                ),
            ],
            Annotated[str, f.text(r"[!-~]+", "a value without spaces")],
        ],
        doc("Kernel module parameters. Other modules' take a prefix, such as `nvidia-uvm.`."),
    ] = {}
    upgrade: Annotated[DriverUpgrade, doc("How a changed driver reaches the nodes.")] = (
        DriverUpgrade()
    )


class Driver(PoolDriver, frozen=True, kw_only=True):
    preinstalled: Annotated[bool, doc("The hosts already have the driver.")] = False
    per_pool: Annotated[
        bool, doc("Use NVIDIADriver objects, so that a pool can have a `driver` of its own.")
    ] = False


class PoolFabric(Section, frozen=True, kw_only=True):
    interfaces: Annotated[
        f.RangeList | None, f.INTERFACES, doc("The ports by name, one for each rail.")
    ] = None
    pci_addresses: Annotated[
        f.RangeList | None, f.PORT_ADDRESSES, doc("The ports by PCI address, instead.")
    ] = None
    vfs: Annotated[int, Meta(ge=1, le=limits.VFS), doc("Virtual functions on each port.")] = 8
    externally_managed: Annotated[
        bool, doc("Something else creates the VFs, and the operator only hands them out.")
    ] = False
    policy_names: Annotated[
        f.RangeList | None,
        f.OBJECT_NAMES,
        doc("Names of the SR-IOV policies, one for each port. Default: `<pool>-<port>`."),
    ] = None


class Pool(Section, frozen=True, kw_only=True):
    gpu: Annotated[
        f.Line, doc("A catalogue id, the name that `nvidia-smi` prints, or the product label.")
    ]
    gpus_per_node: Annotated[int, Meta(ge=1, le=limits.GPUS_PER_NODE), doc("GPUs in each node.")]
    nodes: Annotated[
        f.RangeList | None,
        f.NODE_NAMES,
        doc("The nodes' names.", required={"platform": ["slurm", "workstation"]}),
    ] = None
    node_pattern: Annotated[
        f.Line | None, doc("For autoscaled nodes: an RE2 expression for the whole name.", KUBE)
    ] = None
    node_count: Annotated[
        Annotated[int, Meta(ge=1, le=limits.NAMES)] | None,
        doc(
            "Without `nodes`: how many nodes to plan with. Alone, it makes the pool every node "
            "with this GPU that no other pool claims.",
            KUBE,
        ),
    ] = None
    selector: Annotated[
        dict[f.LabelKey, f.LabelValue],
        _PER_POD,
        doc("Labels that the nodes already carry. Default: `gpufleet.io/pool: <name>`.", KUBE),
    ] = {}
    cpus: Annotated[
        f.Cpus | None, doc("CPUs of each node that workloads can use.", SCHEDULED, required=SLURM)
    ] = None
    memory: Annotated[
        f.Bytes | None,
        doc(
            "Memory of each node. On Slurm, at most what `slurmd -C` prints.",
            SCHEDULED,
            required=SLURM,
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
    tolerate: Annotated[
        list[f.Taint], _PER_POD, doc("Taints that the nodes carry. gpufleet sets none.", KUBE)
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


class SecretKey(Section, frozen=True, kw_only=True):
    secret: Annotated[f.ObjectName, doc("A Secret in the workload's namespace.", KUBE)]
    key: Annotated[
        str, f.text(r"[-A-Za-z0-9_.]+", "letters, digits, ., - and _", 253), doc("Its key.", KUBE)
    ]


class Storage(Section, frozen=True, kw_only=True):
    size: Annotated[f.Bytes | None, doc("The size of a new claim. For a model: 20Gi.")] = None
    storage_class: Annotated[f.ObjectName | None, doc("Default: the cluster's.")] = None
    access_mode: Annotated[AccessMode, doc("The new claim's access mode.")] = "ReadWriteOnce"


class Volume(Storage, frozen=True, kw_only=True):
    mount_path: Annotated[f.MountPath, doc("Where the container sees it.")]
    claim: Annotated[f.ObjectName | None, doc("A claim that exists, instead of `size`.")] = None


class Expose(Section, frozen=True, kw_only=True):
    host: Annotated[
        f.HostName | None, doc("The public host name. OpenShift can choose.", required=KUBERNETES)
    ] = None


class Model(Section, frozen=True, kw_only=True):
    url: Annotated[f.HttpUrl | None, doc("Default: Stable Diffusion 1.5 at Hugging Face.")] = None
    sha256: Annotated[f.Sha256 | None, doc("The file's checksum. Default: that model's.")] = None


class Workload(Section, frozen=True, kw_only=True):
    type: Annotated[
        Literal["mpi", "stable-diffusion", "deployment", "job"], doc("Slurm has only `job`.")
    ]
    pool: Annotated[f.Name | None, doc("Where it runs. Optional when there is one pool.")] = None
    tenant: Annotated[f.Name | None, doc("The tenant that it runs as.")] = None
    namespace: Annotated[
        f.Name | None,
        doc("A namespace that exists. Default: a new one, named after the workload.", KUBE),
    ] = None
    gpus: Annotated[
        int, Meta(ge=1, le=1024), doc("Units of the pool's resource for each pod or MPI worker.")
    ] = 1
    profile: Annotated[
        f.Unit | None, doc("Which MIG profile, or `gpu`, where the pool offers several.")
    ] = None
    gpu_memory: Annotated[f.Bytes | None, doc("The GPU memory that one unit must hold.")] = None
    fabric: Annotated[f.Name | None, doc("Attach this fabric's rails.", KUBE)] = None
    rails: Annotated[
        Annotated[
            list[Annotated[int, Meta(ge=0, le=limits.RAILS)]],
            Meta(min_length=1, extra_json_schema={"uniqueItems": True}),
        ]
        | None,
        doc("Attach only these rails, such as `[0, 1]`.", KUBE),
    ] = None
    shm: Annotated[
        f.Bytes | None,
        doc("The size of `/dev/shm`. MPI and pods with several GPUs get one by default.", KUBE),
    ] = None
    image: Annotated[
        f.Image | None, doc("The image. `mpi` and `stable-diffusion` have a default.", KUBE)
    ] = None
    command: Annotated[
        list[str], doc("As in a pod. For `mpi`, the program that each rank runs.", required=SLURM)
    ] = []
    args: Annotated[
        list[str], doc("As in a pod. Without `command` they follow a built-in program's own.")
    ] = []
    env: Annotated[
        dict[f.EnvName, str | SecretKey], doc("Variables, which beat the derived ones.")
    ] = {}
    cpus: Annotated[f.Cpus | None, doc("CPUs that each pod requests.")] = None
    memory: Annotated[f.Bytes | None, doc("Memory of each pod: its request and limit.")] = None
    pull_secrets: Annotated[list[f.ObjectName], doc("More image pull secrets.", KUBE)] = []
    labels: Annotated[
        dict[f.LabelKey, f.LabelValue], doc("Labels of the top object and its pods.", KUBE)
    ] = {}
    annotations: Annotated[
        dict[f.LabelKey, str], doc("Annotations of the top object and its pods.", KUBE)
    ] = {}
    volumes: Annotated[dict[f.Name, Volume], doc("Claims to mount.", KUBE)] = {}
    pod: Annotated[
        dict[str, Any],
        doc("Merged into the GPU pod's spec; containers match by name, and ours is `main`.", KUBE),
    ] = {}
    replicas: Annotated[
        f.Replicas,
        doc(
            "Pods side by side. On Slurm, the array's size.",
            _types("deployment", "job", "stable-diffusion"),
        ),
    ] = 1
    port: Annotated[
        Annotated[int, Meta(ge=1, le=65535)] | None, doc("Adds a Service.", _types("deployment"))
    ] = None
    expose: Annotated[
        Expose | None,
        doc("Adds a Route or an Ingress.", _types("deployment", "stable-diffusion")),
    ] = None
    run: Annotated[
        f.Line | None, doc("Free text; change it to run again.", KUBE | _types("job", "mpi"))
    ] = None
    time: Annotated[f.SlurmTime | None, doc("The time limit.", SLURM)] = None
    setup: Annotated[list[str], doc("Shell lines to run before the command.", SLURM)] = []
    workers: Annotated[f.Count, doc("Worker pods.", _types("mpi"))] = 1
    mpirun_args: Annotated[list[str], doc("More arguments for `mpirun`.", _types("mpi"))] = []
    gpu_direct: Annotated[
        bool, doc("`false` keeps RDMA but copies through host memory.", _types("mpi"))
    ] = True
    model: Annotated[Model, doc("The model to download.", _types("stable-diffusion"))] = Model()
    storage: Annotated[
        Storage, doc("The claim that holds the model.", _types("stable-diffusion"))
    ] = Storage()
    ignore: Ignore = {}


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
        dict[f.Unit, Annotated[int, Meta(ge=0, le=10**9)]] | None,
        doc("Units at once, by `gpu` or MIG profile. Other GPU resources get 0.", KUBE),
    ] = None
    privileged: Annotated[
        bool, doc("Give its MPI and RDMA workloads the SCC or Pod Security level they need.", KUBE)
    ] = False
    devices: Annotated[
        f.IndexList | None,
        doc("The cards that its users may open.", f.WORKSTATION, required=f.WORKSTATION),
    ] = None


class Proxy(Section, frozen=True, kw_only=True):
    http: Annotated[f.HttpUrl | None, doc("The proxy for HTTP.")] = None
    https: Annotated[f.HttpUrl | None, doc("The proxy for HTTPS.")] = None
    no_proxy: Annotated[f.Line | list[f.Line], doc("Hosts and networks to reach directly.")] = []
    ca_config_map: Annotated[
        f.Name | None, doc("A ConfigMap with the proxy's CA, in each namespace that needs it.")
    ] = None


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


class Toolkit(Section, frozen=True, kw_only=True):
    preinstalled: Annotated[bool, doc("The hosts already have the container toolkit.")] = False
    isolation: Annotated[
        bool, doc("An unprivileged pod cannot reach GPUs through `NVIDIA_VISIBLE_DEVICES`.")
    ] = True


class NicDriver(Section, frozen=True, kw_only=True):
    version: Annotated[f.NicDriverVersion | None, doc("Default: the stack's.")] = None
    image: Annotated[f.ImageName | None, doc("Your own driver image, without its tag.")] = None
    preinstalled: Annotated[bool, doc("Use the hosts' own NIC driver.")] = False
    env: Annotated[dict[f.EnvName, str], doc("Variables of the driver's container.")] = {}
    upgrade: Annotated[DriverUpgrade, doc("How a changed driver reaches the nodes.")] = (
        DriverUpgrade()
    )


class Fabric(Section, frozen=True, kw_only=True):
    link: Annotated[Literal["infiniband", "ethernet"], doc("`ethernet` means RoCE.")]
    mode: Annotated[
        Literal["sriov", "shared", "existing"],
        doc("`shared` uses the shared RDMA plugin; `existing` is a fabric that others set up."),
    ] = "sriov"
    subnets: Annotated[
        f.RangeList | None,
        f.SUBNETS,
        doc(
            "One for each rail. With `shared` they add IPoIB or macvlan.", _MANAGED, required=_SRIOV
        ),
    ] = None
    exclude: Annotated[
        f.RangeList | None, f.CIDRS, doc("Addresses that pods must not get.", _MANAGED)
    ] = None
    mtu: Annotated[Annotated[int, Meta(ge=68, le=65520)] | None, doc("The MTU.", _MANAGED)] = None
    vlan: Annotated[
        Annotated[int, Meta(ge=0, le=4094)] | None, doc("The VLAN id.", _SRIOV | _ETHERNET)
    ] = None
    namespace: Annotated[f.Name, doc("The namespace that holds its networks.")] = "default"
    network_names: Annotated[
        f.RangeList | None, f.OBJECT_NAMES, doc("One for each rail. Default: `<fabric>-<rail>`.")
    ] = None
    resource_names: Annotated[
        f.RangeList | None,
        f.RESOURCE_NAMES,
        doc("One for each rail. Default: `<fabric>_<rail>`.", _MANAGED),
    ] = None
    resources: Annotated[
        dict[f.ResourceName, f.Count],
        doc("What each pod on it requests, such as `rdma/ib: 1`.", {"mode": ["existing"]}),
    ] = {}
    max_pods: Annotated[
        int, Meta(ge=1, le=1000), doc("Pods that may share one port.", {"mode": ["shared"]})
    ] = 63
    per_rail: Annotated[
        bool, doc("`false`: one resource, network and subnet, named `<fabric>`.", _MANAGED)
    ] = True
    gateways: Annotated[
        f.RangeList | None, f.ADDRESSES, doc("For routed RoCE: one for each rail.", _MANAGED)
    ] = None
    routes: Annotated[
        f.RangeList | None, f.CIDRS, doc("Networks behind the `gateways`.", _MANAGED)
    ] = None
    source_routing: Annotated[
        bool, doc("Give each rail a routing table of its own; needs `gateways`.", _SRIOV)
    ] = False
    drain: Annotated[
        bool, doc("Cluster-wide. Set `false` where there is only one worker.", _MANAGED)
    ] = True
    max_unavailable: Annotated[
        f.CountOrPercent, doc("Nodes of a pool that are reconfigured at once.", _SRIOV)
    ] = "1"


class GitOps(Section, frozen=True, kw_only=True):
    engine: Annotated[Literal["argocd", "flux"], doc("Argo CD 3.2 or Flux 2.7, or newer.")]
    repo: Annotated[
        f.GitUrl | None, doc("This repository's URL.", required={"engine": ["argocd"]})
    ] = None
    revision: Annotated[f.GitRef, doc("The branch, `refs/tags/<tag>` or commit to sync.")] = "main"
    path: Annotated[f.Folder, doc("The path of `overlays/` in that repository.")] = "overlays"
    namespace: Annotated[
        f.Name | None, doc("Default: `argocd`, `openshift-gitops` or `flux-system`.")
    ] = None
    project: Annotated[
        f.ObjectName | None,
        doc("An AppProject that exists. Default: one of gpufleet's own.", {"engine": ["argocd"]}),
    ] = None
    hub: Annotated[
        bool, doc("A central Argo CD knows this cluster by its `name`.", {"engine": ["argocd"]})
    ] = False
    source: Annotated[
        f.ObjectName | None,
        doc("A GitRepository that exists, instead of `repo`.", {"engine": ["flux"]}),
    ] = None


class Catalogs(Section, frozen=True, kw_only=True, rename="kebab"):
    redhat_operators: Annotated[f.ObjectName | None, doc("Holds NFD and SR-IOV.")] = None
    certified_operators: Annotated[f.ObjectName | None, doc("Holds NVIDIA's operators.")] = None


class AirGap(Section, frozen=True, kw_only=True):
    registry: Annotated[f.Registry, doc("The mirror. An image on this host is left alone.")]
    charts: Annotated[f.ChartRepo | None, doc("The Helm mirror.", KUBERNETES)] = None
    catalogs: Annotated[
        Catalogs, doc("The mirrored CatalogSources. Default: oc-mirror's names.", OPENSHIFT)
    ] = Catalogs()
    package_repo_config: Annotated[
        f.Name | None, doc("A ConfigMap that points compiling drivers at a package mirror.")
    ] = None


class Target(Section, frozen=True, kw_only=True):
    kind: Annotated[f.Word, doc("The objects' kind.")]
    name: Annotated[f.Line | None, doc("A glob for their names. Default: all.")] = None
    namespace: Annotated[f.Name | None, doc("Their namespace. Default: any.")] = None


class Patch(Section, frozen=True, kw_only=True):
    target: Annotated[Target, doc("The objects to change. Matching none is an error.")]
    merge: Annotated[dict[str, Any] | None, doc("An RFC 7386 merge patch.")] = None
    ops: Annotated[list[dict[str, Any]] | None, doc("RFC 6902 operations, instead.")] = None
    remove: Annotated[bool, doc("Leave the objects out, instead.")] = False


class Manifest(Section, frozen=True, kw_only=True):
    file: Annotated[f.Line, doc("Your own objects, relative to the file that names them.")]
    component: Annotated[
        f.Name | None, doc("Default: `manifests-<name>`, which is synced like a workload.")
    ] = None


class Spec(Section, frozen=True, kw_only=True):
    api_version: Annotated[Literal["gpufleet/v1"], doc("The version of this format.")]
    name: Annotated[f.Name | None, doc("Default: the file's stem. Never inherited.")] = None
    platform: Annotated[Platform, doc("What the machines run.")]
    version: Annotated[
        f.PlatformVersion | None, doc("The platform's version.", SCHEDULED, required=SCHEDULED)
    ] = None
    stack: Annotated[
        str | None,
        f.checked("stack"),
        doc(
            "A set of operator and image versions: 26.7, on OpenShift also 26.3.",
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
        Literal["generic", "rke2", "k3s", "k0s", "microk8s", "gke"],
        doc("Sets the container runtime's paths, and what else the operator needs.", KUBERNETES),
    ] = "generic"
    node_os: Annotated[
        f.NodeOS | None, doc("The nodes' OS, which ends the drivers' image tags.", KUBERNETES)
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
        _PER_POD,
        doc("Image pull secrets of operators, operands and workloads.", KUBE),
    ] = []
    fabrics: Annotated[dict[f.Name, Fabric], doc("RDMA networks.", KUBE)] = {}
    gitops: Annotated[
        GitOps | None, doc("The sync engine. Without it, you apply the tree by hand.", KUBE)
    ] = None
    airgap: Annotated[AirGap | None, doc("Mirrors for a site without internet.", KUBE)] = None
    patches: Annotated[
        dict[f.Name, Patch], doc("Changes to the built objects, in order.", KUBE)
    ] = {}
    manifests: Annotated[dict[f.Name, Manifest], doc("Your own objects.", KUBE)] = {}
    cyclecloud: Annotated[bool, doc("Also write a CycleCloud cluster-init project.", SLURM)] = False
