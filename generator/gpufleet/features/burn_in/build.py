"""A Job for each node, and an MPIJob for each pair."""

import hashlib
import re
from typing import Any

from msgspec.structs import asdict, replace

from gpufleet.extension import pods
from gpufleet.extension.built import HASH_LENGTH, Built
from gpufleet.extension.nccl import bandwidth_env, nccl_env
from gpufleet.extension.shared_rules import LABEL_LENGTH
from gpufleet.features.burn_in import marks
from gpufleet.features.burn_in.fields import BurnInFields
from gpufleet.features.burn_in.pairs import nodes_of, pairs
from gpufleet.features.mpi import MPI
from gpufleet.features.mpi.build import mpi_job, nccl_test_image, nccl_test_program
from gpufleet.features.mpi.fields import MpiFields
from gpufleet.features.mpi.launcher import wait_for_workers
from gpufleet.findings import count
from gpufleet.kube.objects import Object, copy, dig_maps, put
from gpufleet.kube.selectors import REQUIRED
from gpufleet.model.cluster import EFA_RESOURCE, Cluster, Workload
from gpufleet.model.pools import MAINTENANCE
from gpufleet.spec.fields import LABEL

NODES_ANNOTATION = "gpufleet.io/nodes"
# What a launcher prints of each worker, since NCCL's lines name only the pod.
WORKER_LINE = "gpufleet: worker"
# A test that hangs must let go of its nodes. A pair also waits for up to two hours.
_NODE_SECONDS, _PAIR_SECONDS = 3600, 3 * 3600
_NAME_FILE = "/gpufleet/node"
_NAME_WORKERS = f"""\
while read -r host _; do
  echo "{WORKER_LINE} $host is on $(ssh -n "$host" cat {_NAME_FILE})"
done </etc/mpi/hostfile
"""


def runs_nccl(workload: Workload) -> bool:
    """Its image has no kernels for older cards."""
    return workload.pool.gpu.capability >= (8, 0)


def jobs(cluster: Cluster, workload: Workload) -> list[Object]:
    nodes = nodes_of(workload)
    together = pairs(nodes, workload.fields(BurnInFields).run) if workload.fabric else []
    alone = [_alone(cluster, workload, node) for node in nodes]
    return alone + [_pair(cluster, workload, n, pair) for n, pair in enumerate(together, 1)]


def _as_mpi(workload: Workload, workers: int, mark: int | None) -> Workload:
    """The same workload, with all the GPUs of so many nodes."""
    spec, offer, size = (
        workload.fields(BurnInFields),
        workload.offer,
        f"{marks.size_gib(workload)}G",
    )
    shared = {
        key: value for key, value in asdict(spec).items() if key in MpiFields.__struct_fields__
    }
    # NCCL would otherwise write its lines into the rows of results.
    env = {"NCCL_DEBUG_FILE": "/dev/stderr", **spec.env}
    per_rank = str(offer.count if workers == 1 else 1)
    command = [nccl_test_program(workload), "-b", size, "-e", size, "-g", per_rank]
    own: dict[str, Any] = {
        "gpus": offer.count,
        "workers": workers,
        "min_bandwidth": mark,
        "env": env,
    }
    own |= {"nvlink": not workload.pool.gpu.multi_node_nvlink, "command": command}
    requests = {offer.resource: offer.count}
    whole = replace(workload, spec=MpiFields(**shared | own), type=MPI)
    if workers == 1:
        return replace(whole, type=workload.type, fabric=None, networks=[], requests=requests)
    if EFA_RESOURCE in workload.pool.advertised and EFA_RESOURCE in workload.requests:
        requests[EFA_RESOURCE] = workload.pool.advertised[EFA_RESOURCE]
    return replace(whole, requests=workload.requests | requests)


def _pin(workload: Workload, job: Object, pod: dict[str, Any], nodes: tuple[str, ...]) -> None:
    put(job, ("metadata", "annotations", NODES_ANNOTATION), ",".join(nodes))
    path = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    # A test of a field takes one value, so each node has a term.
    terms = [
        copy(term) | {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        for term in dig_maps(pod, *path) or [{}]
        for node in nodes
    ]
    put(pod, path, terms)
    # Always, so that a node's return to service does not run its test again.
    pod["tolerations"] = [*dig_maps(pod, "tolerations"), MAINTENANCE.toleration()]


def _alone(cluster: Cluster, workload: Workload, node: str) -> Object:
    mark, gpus = marks.node_mark(workload), workload.offer.count
    test = _as_mpi(workload, 1, mark)
    env = {"NCCL_NET_PLUGIN": "none", **nccl_env(test), **bandwidth_env(mark), **workload.spec.env}
    container = {
        "image": nccl_test_image(cluster, workload),
        "command": list(test.spec.command),
        "env": pods.container_env(env),
    }
    if not runs_nccl(workload):
        container = {
            "image": cluster.stack.images["cudaSample"],
            "env": pods.container_env(workload.spec.env),
        }
        test = replace(test, requests={workload.offer.resource: 1})
    settings = {"restartPolicy": "Never", "activeDeadlineSeconds": _NODE_SECONDS}
    pod = pods.gpu_template(cluster, test, container, needs_shm=True, **settings)
    if not runs_nccl(workload):
        # The sample uses one GPU, however many it is given.
        main, limits = pod["spec"]["containers"][0], {workload.offer.resource: 1}
        pod["spec"]["containers"] += [
            {"name": f"gpu-{n}", "image": main["image"], "resources": {"limits": dict(limits)}}
            for n in range(1, gpus)
        ]
    spec = {"backoffLimit": 0, "template": pod}
    job = pods.top_object("batch/v1", "Job", workload, spec, workload.fields(BurnInFields).run)
    name = f"{workload.name}-{node}"
    if len(name) >= LABEL_LENGTH - HASH_LENGTH or not re.fullmatch(LABEL, name):
        name = f"{workload.name}-{hashlib.sha256(node.encode()).hexdigest()[:HASH_LENGTH]}"
    job["metadata"]["name"] = name
    _pin(workload, job, pod["spec"], (node,))
    return job


def pair_name(workload: Workload, number: int) -> str:
    return f"{workload.name}-pair-{number}"


def _pair(cluster: Cluster, workload: Workload, number: int, nodes: tuple[str, str]) -> Object:
    (job,) = mpi_job(cluster, _as_mpi(workload, 2, marks.pair_mark(workload)))
    job["metadata"]["name"] = pair_name(workload, number)
    # Only the launcher's Job has a deadline, so it must start even if a worker never does.
    job["spec"]["launcherCreationPolicy"] = "AtStartup"
    job["spec"]["runPolicy"] |= {"backoffLimit": 0, "activeDeadlineSeconds": _PAIR_SECONDS}
    roles = job["spec"]["mpiReplicaSpecs"]
    # The default restarts it in place, and its Job then deletes the pod with its log.
    roles["Launcher"]["restartPolicy"] = "Never"
    wait_for_workers(job, then=_NAME_WORKERS)
    worker = roles["Worker"]["template"]["spec"]
    _pin(workload, job, worker, nodes)
    roles["Launcher"]["template"]["spec"]["tolerations"] = copy(worker["tolerations"])
    _write_node_name(worker)
    return job


def _write_node_name(pod: dict[str, Any]) -> None:
    """An ssh login sees none of the container's variables."""
    main, mount = pod["containers"][0], {"name": "node-name", "mountPath": "/gpufleet"}
    writer = {
        "name": "node-name",
        "image": main["image"],
        "command": ["sh", "-c", f'echo "$NODE" >{_NAME_FILE}'],
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "volumeMounts": [dict(mount)],
    }
    pod["initContainers"] = [*dig_maps(pod, "initContainers"), writer]
    pod["volumes"] = [*dig_maps(pod, "volumes"), {"name": "node-name", "emptyDir": {}}]
    main["volumeMounts"] = [*dig_maps(main, "volumeMounts"), mount]


def tell_capacity(cluster: Cluster, built: Built) -> None:
    """One demand without pods for each burn-in, so that the size of its pod is still checked."""
    burn_ins = {each.path: each for each in cluster.workloads_of(BurnInFields)}
    last = {demand.path: demand for demand in built.demands if demand.path in burn_ins}
    for path, demand in last.items():
        nodes = count(len(nodes_of(burn_ins[path])), "node")
        remark = f"tests {nodes} once, as soon as all their GPUs are free"
        plain = replace(demand, pods=0, gang=False, nodes=None, unmodelled=None)
        last[path] = replace(plain, name=burn_ins[path].name, remark=remark)
    if last:
        built.demands = [each for each in built.demands if each.path not in last] + [*last.values()]
