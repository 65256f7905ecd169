"""What a container tells its program about the GPUs, against the GPUs that it gets."""

import re
from collections.abc import Iterator

from gpufleet.extension.object_checks import Flaw, checks_containers
from gpufleet.extension.pods import workload_of
from gpufleet.extension.rules import Outcome, warning
from gpufleet.findings import count
from gpufleet.kube.containers import Container
from gpufleet.kube.objects import containers, dig, dig_maps, pod_templates, text
from gpufleet.kube.quantities import container_requests
from gpufleet.model.pools import is_gpu_resource

# Features add to this: the types of workload whose own rules read these options.
JUDGED_ELSEWHERE: set[str] = set()
# torchrun, vLLM, SGLang, text-generation-inference and DeepSpeed.
_PER_NODE = ("--nproc-per-node", "--num-shard", "--num-gpus")
_PER_SERVER = ("--tensor-parallel-size", "-tp", "--tp", "--tp-size")
_ACROSS_NODES = {"ray", "--nnodes", "--dist-init-addr", "--distributed-executor-backend"}

CHOOSES_CARDS = warning(
    "gpus-chosen-by-variable",
    reason="The device plugin chooses a pod's cards. NVIDIA_VISIBLE_DEVICES does nothing, stops "
    "the container or takes other pods' cards. CUDA_VISIBLE_DEVICES counts the pod's own from 0.",
    fix="Remove the variable, and ask for a number of cards with `gpus`.",
    source="NVIDIA/nvidia-container-toolkit internal/modifier/cdi.go",
)
TOO_FEW_GPUS = warning(
    "program-needs-more-gpus",
    reason="The program starts a process for each GPU that this option counts, and stops when the "
    "container has fewer.",
    fix="Make the option and the workload's `gpus` the same number.",
    source="vllm-project/vllm vllm/config/parallel.py; pytorch/pytorch torch/distributed/run.py",
)
NO_SHM = warning(
    "program-needs-shm",
    reason="A model server that is split over several GPUs passes data through /dev/shm, and "
    "crashes with the 64 MiB that a container has by default.",
    fix="Mount an `emptyDir` with `medium: Memory` at /dev/shm.",
    source="vllm-project/vllm docs/deployment/k8s.md",
)


def _gpus(fields: dict[str, object]) -> int:
    return sum(n for name, n in container_requests(fields).items() if is_gpu_resource(name))


def _is_judged_elsewhere(outcome: Outcome, container: Container) -> bool:
    workload = workload_of(outcome.cluster, outcome.built.origin(container.obj).path)
    return workload is not None and workload.type.name in JUDGED_ELSEWHERE


@checks_containers(CHOOSES_CARDS)
def the_plugin_chooses_the_cards(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    obj, name = container.obj, "NVIDIA_VISIBLE_DEVICES"
    is_set = (container.variables.get(name) or "void") not in ("void", "none")
    # Exporters and other agents of the node see every card this way, and request none.
    if is_set and (_gpus(container.fields) or obj["kind"] != "DaemonSet"):
        yield name, f"sets {name}, which is the device plugin's to set"
    name = "CUDA_VISIBLE_DEVICES"
    indexes = re.fullmatch(r"[0-9]{1,3}(, ?[0-9]{1,3})*", container.variables.get(name) or "")
    if indexes:
        # A launcher hands its variables to the workers, which have the GPUs.
        others = (_gpus(each) for pod, _ in pod_templates(obj) for each in containers(pod))
        gpus, last = _gpus(container.fields) or max(others), max(map(int, indexes[0].split(",")))
        if 0 < gpus <= last:
            yield name, f"names GPU {last} in {name}, but has {count(gpus, 'GPU')}, counted from 0"


@checks_containers(TOO_FEW_GPUS)
def programs_get_their_gpus(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    if not container.words or _is_judged_elsewhere(outcome, container):
        return
    is_spread = not _ACROSS_NODES.isdisjoint(word.partition("=")[0] for word in container.words)
    name, value = container.option(*_PER_NODE, *(() if is_spread else _PER_SERVER)) or ("", "")
    if re.fullmatch("[0-9]{1,6}", value) and 0 < (gpus := _gpus(container.fields)) < int(value):
        yield name, f"runs with {name} {value}, but has {count(gpus, 'GPU')}"


# gpufleet gives each of its own pods with several GPUs a /dev/shm.
@checks_containers(NO_SHM, if_edited=True)
def split_servers_have_shared_memory(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    if _is_judged_elsewhere(outcome, container):
        return
    name, value = container.option(*_PER_SERVER, "--num-shard") or ("", "1")
    mounts = {text(m, "mountPath").rstrip("/") for m in dig_maps(container.fields, "volumeMounts")}
    has_shm = mounts & {"/dev/shm", "/dev"} or dig(container.template, "spec", "hostIPC")
    if value != "1" and _gpus(container.fields) > 1 and not has_shm:
        yield "/dev/shm", f"runs with {name} {value[:20]}, and has no /dev/shm"
