"""What runs."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta

from gpufleet.spec import fields as f
from gpufleet.spec import limits
from gpufleet.spec.fields import KUBE, KUBERNETES, SLURM, Ignore, Section, doc

AccessMode = Literal["ReadWriteOnce", "ReadWriteMany", "ReadOnlyMany", "ReadWriteOncePod"]
_Rail = Annotated[int, Meta(ge=0, le=limits.RAILS)]
_Rails = Annotated[list[_Rail], Meta(min_length=1, extra_json_schema={"uniqueItems": True})]
Priority = Literal["low", "normal", "high"]
# Rising.
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
MinBandwidth = Annotated[
    Annotated[int, Meta(ge=1, le=100_000)] | None,
    doc("The bus bandwidth in GB/s below which the built-in NCCL test or a burn-in fails.", KUBE),
]
GpuDirect = Annotated[bool, doc("`false` keeps RDMA but copies through host memory.", KUBE)]
Run = Annotated[f.Line | None, doc("Free text; change it to run again.", KUBE)]


class SecretKey(Section, frozen=True, kw_only=True):
    secret: Annotated[f.ObjectName, doc("A Secret in the workload's namespace.", KUBE)]
    key: Annotated[
        str, f.text(r"[-A-Za-z0-9_.]+", "letters, digits, ., - and _", 253), doc("Its key.", KUBE)
    ]


class Storage(Section, frozen=True, kw_only=True):
    size: Annotated[f.Bytes | None, doc("The size of a new claim. A model's has a default.")] = None
    storage_class: Annotated[f.ObjectName | None, doc("Default: the cluster's.")] = None
    access_mode: Annotated[AccessMode, doc("The new claim's access mode.")] = "ReadWriteOnce"


ModelStorage = Annotated[
    Storage | None, doc("The claim that holds the model. Without it, `vllm` uses the node's disk.")
]


class Volume(Storage, frozen=True, kw_only=True):
    mount_path: Annotated[f.MountPath, doc("Where the container sees it.")]
    claim: Annotated[f.ObjectName | None, doc("A claim that exists, instead of `size`.")] = None
    read_only: Annotated[bool, doc("The container cannot write to it.")] = False


class Expose(Section, frozen=True, kw_only=True):
    host: Annotated[
        f.HostName | None, doc("The public host name. OpenShift can choose.", required=KUBERNETES)
    ] = None
    tls: Annotated[f.ObjectName | None, doc("A Secret with the certificate for `host`.")] = None
    class_name: Annotated[f.ObjectName | None, doc("The IngressClass. Default: the cluster's.")] = (
        None
    )
    gateway: Annotated[
        Annotated[str, f.text(rf"{f.LABEL}/{f.SUBDOMAIN}", "<namespace>/<name>", 317)] | None,
        doc("A Gateway that exists, to which an HTTPRoute attaches instead."),
    ] = None


class Probe(Section, frozen=True, kw_only=True):
    path: Annotated[
        Annotated[str, f.text(r"/[!-~]*", "a path such as /health", 1024)] | None,
        doc("An HTTP path that answers once the pod can serve. A `deployment` has no default."),
    ] = None
    startup: Annotated[
        f.Duration | None,
        doc("How long a start may take before it is tried again. For a `deployment`: 10m."),
    ] = None


class Workload(Section, frozen=True, kw_only=True):
    """The keys of every workload. Each type adds its own, in its feature."""

    type: Annotated[str, doc("Slurm has `job`, `mpi` and `pytorch`.")]
    pool: Annotated[f.Name | None, doc("Where it runs. Optional when there is one pool.")] = None
    tenant: Annotated[f.Name | None, doc("The tenant that it runs as.")] = None
    namespace: Annotated[
        f.Name | None,
        doc("A namespace that exists. Default: a new one, named after the workload.", KUBE),
    ] = None
    priority: Annotated[
        Priority,
        doc("Its place in its tenant's queue, where it can evict lower ones. Slurm only orders."),
    ] = "normal"
    gpus: Annotated[
        int, Meta(ge=1, le=1024), doc("Units of the pool's resource for each pod or worker.")
    ] = 1
    profile: Annotated[
        f.Unit | None, doc("Which MIG profile, or `gpu`, where the pool offers several.")
    ] = None
    gpu_memory: Annotated[f.Bytes | None, doc("The GPU memory that one unit must hold.")] = None
    fabric: Annotated[f.Name | None, doc("Attach this fabric's rails.", KUBE)] = None
    rails: Annotated[_Rails | None, doc("Attach only these rails, such as `[0, 1]`.", KUBE)] = None
    shm: Annotated[
        f.Bytes | None,
        doc(
            "The size of `/dev/shm`. From stack 26.7-2 on, every pod outside MPS pools has one; "
            "before, only MPI workers and pods with several GPUs.",
            KUBE,
        ),
    ] = None
    image: Annotated[
        f.Image | None, doc("The image. `mpi`, `stable-diffusion` and `vllm` have a default.", KUBE)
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
    time: Annotated[f.SlurmTime | None, doc("The time limit.", SLURM)] = None
    setup: Annotated[list[str], doc("Shell lines to run before the command.", SLURM)] = []
    ignore: Ignore = {}

    @property
    def most_pods(self) -> int:
        """For a type that can grow by itself."""
        return 0

    @property
    def is_transient(self) -> bool:
        """Whether it ends by itself soon, and so is not counted as holding its GPUs."""
        return False


class Distributed(Workload, frozen=True, kw_only=True):
    """One job whose workers work together."""

    run: Run = None
    workers: Annotated[f.Count, doc("Worker pods, or on Slurm nodes.")] = 1
    gpu_direct: GpuDirect = True
    nvlink: Annotated[
        bool, doc("`false` uses the network between nodes that NVLink joins.", KUBE)
    ] = True


class Replicated(Workload, frozen=True, kw_only=True):
    replicas: Annotated[f.Replicas, doc("Pods side by side. On Slurm, the array's size.")] = 1


class Served(Replicated, frozen=True, kw_only=True):
    expose: Annotated[Expose | None, doc("Adds a Route, an Ingress or an HTTPRoute.")] = None
    probe: Annotated[Probe | None, doc("Sends no traffic to a pod until this answers.")] = None


class ModelFiles(Section, frozen=True, kw_only=True):
    config: Annotated[f.Line, doc("Its config.json, relative to the file that names it.")]
    weights: Annotated[f.Bytes, doc("The size of its checkpoint's files together.")]
