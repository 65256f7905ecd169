"""torchrun takes each option from a PET_ variable, so the user's command stays as it is
(pytorch/pytorch torch/distributed/argparse_util.py).
"""

from typing import Any

from gpufleet.extension.descriptors import SlurmLaunch
from gpufleet.extension.nccl import rank_env
from gpufleet.extension.pods import container_env, gpu_template, own_labels, top_object
from gpufleet.features.pytorch.fields import PytorchFields
from gpufleet.kube.objects import Object, env_list, make
from gpufleet.model.cluster import Cluster, Workload

_PORT = 29500
_JOB_NAME = "GPUFLEET_JOB_NAME"


def _sizes(workload: Workload) -> dict[str, str]:
    return {
        "PET_NNODES": str(workload.pods),
        "PET_NPROC_PER_NODE": str(workload.spec.gpus),
        # The default of ten minutes is less than an uneven image pull can take.
        "PET_RDZV_CONF": "timeout=1800",
    }


def _from_label(name: str, label: str) -> dict[str, Any]:
    path = f"metadata.labels['batch.kubernetes.io/{label}']"
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def _env(workload: Workload) -> list[dict[str, Any]]:
    meeting = {
        # The job's name holds a hash of these very variables, so it comes from the pod's label.
        "PET_MASTER_ADDR": f"$({_JOB_NAME})-0.{workload.name}",
        "PET_MASTER_PORT": str(_PORT),
    }
    derived = [
        _from_label(_JOB_NAME, "job-name"),
        # $(JOB_COMPLETION_INDEX) would not expand: the controller appends that variable last.
        _from_label("PET_NODE_RANK", "job-completion-index"),
        *env_list(_sizes(workload) | meeting | rank_env(workload)),
    ]
    own = workload.spec.env
    return [*(each for each in derived if each["name"] not in own), *container_env(own)]


def indexed_job(cluster: Cluster, workload: Workload) -> list[Object]:
    spec = workload.fields(PytorchFields)
    container = {
        "image": spec.image,
        "command": list(spec.command),
        "args": list(spec.args),
        "env": _env(workload),
    }
    # Otherwise a pod on the host's network asks the host's resolver for the first worker.
    dns = "ClusterFirstWithHostNet" if spec.pod.get("hostNetwork") is True else None
    pod = gpu_template(
        cluster, workload, container, restartPolicy="Never", subdomain=workload.name, dnsPolicy=dns
    )
    job = {
        "completionMode": "Indexed",
        "parallelism": spec.workers,
        "completions": spec.workers,
        # A pod that is replaced cannot rejoin its peers.
        "backoffLimit": 0,
        "template": pod,
    }
    service = {
        "clusterIP": "None",
        "selector": own_labels(workload),
        # Otherwise the first worker has no name until it is ready.
        "publishNotReadyAddresses": True,
    }
    labels = spec.labels | own_labels(workload)
    return [
        make("v1", "Service", workload.name, workload.namespace, labels=labels, spec=service),
        top_object("batch/v1", "Job", workload, job, spec.run),
    ]


def slurm_launch(workload: Workload) -> SlurmLaunch:
    lines = [
        *(f"export {name}={value}" for name, value in _sizes(workload).items()),
        'PET_MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)',
        # Two jobs can share their first node.
        "export PET_MASTER_ADDR PET_MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))",
        # From Slurm 22.05 on, srun does not take this from the allocation.
        'export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"',
    ]
    with_rank = 'PET_NODE_RANK="$SLURM_NODEID" exec "$@"'
    return SlurmLaunch(1, lines, ["srun", "--kill-on-bad-exit", "bash", "-c", with_rank, "--"])
