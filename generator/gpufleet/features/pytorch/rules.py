"""A PyTorch job's name, and whether its workers will meet."""

import re
from collections.abc import Iterator

from gpufleet.extension.built import HASH_LENGTH
from gpufleet.extension.object_checks import Flaw, checks_containers, checks_edited
from gpufleet.extension.pods import workload_of
from gpufleet.extension.rules import SCHEDULED, Outcome, Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import LABEL_LENGTH, NAME_TOO_LONG, too_long
from gpufleet.features.pytorch.fields import PytorchFields
from gpufleet.findings import count
from gpufleet.kube.containers import Container, option_in, words_of
from gpufleet.kube.objects import Object, dig, text
from gpufleet.model.cluster import Cluster, Workload

_SOURCE = "pytorch/pytorch torch/distributed/run.py"
_LAUNCHERS = ("torchrun", "torch.distributed.run", "torch.distributed.launch")

NEVER_MEET = error(
    "pytorch-workers-never-meet",
    reason="The workers find each other through variables and a Service that gpufleet derives. An "
    "option of torchrun's beats its variable, and each node then waits, or trains alone.",
    fix="Remove it. `workers` and `gpus` set the ranks.",
    source=_SOURCE,
)
NO_TORCHRUN = warning(
    "pytorch-without-torchrun",
    reason="Only torchrun reads the variables that gpufleet sets, and starts a process for each "
    "GPU. Plain Python runs once on each node, and the nodes do not meet.",
    fix="Start the script with torchrun, as in `command: [torchrun, train.py]`.",
    source=_SOURCE,
)


def _launcher_options(words: list[str]) -> list[str]:
    """What stands between torchrun and the script, whose own options are its own."""
    start = next((i for i, word in enumerate(words) if word.endswith(_LAUNCHERS)), len(words))
    rest = words[start + 1 :]
    return rest[: next((i for i, word in enumerate(rest) if word.endswith(".py")), len(rest))]


def _option_flaws(words: list[str], workers: int) -> Iterator[tuple[str, str]]:
    options = _launcher_options(words)
    name, nodes = option_in(options, "--nnodes") or ("", "")
    if nodes.isdigit() and nodes.lstrip("0") != str(workers):
        yield name, f"runs torchrun with {name} {nodes[:20]}, but has {count(workers, 'worker')}"
    elif workers > 1 and "--standalone" in options:
        yield "--standalone", "runs torchrun with --standalone, so each node trains alone"
    elif workers > 1:
        name, rank = option_in(options, "--node-rank") or ("", "")
        if rank.isdigit():
            yield name, f"gives every worker the same {name}"
        name, host = option_in(options, "--master-addr", "--rdzv-endpoint") or ("", "")
        if re.match(r"localhost|127\.", host):
            yield name, f"has each worker look for the others on its own node, with {name}"


def _pytorch_workload(outcome: Outcome, obj: Object) -> Workload | None:
    workload = workload_of(outcome.cluster, outcome.built.origin(obj).path)
    return workload if workload and isinstance(workload.spec, PytorchFields) else None


@checks_containers(NEVER_MEET)
def options_leave_the_ranks_alone(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    if workload := _pytorch_workload(outcome, container.obj):
        yield from _option_flaws(container.words, workload.pods)
        for name in ("PET_NODE_RANK", "PET_STANDALONE") if workload.spans_nodes else ():
            if (value := container.variables.get(name)) and "$" not in value:
                yield name, f"gives every worker the same {name}"


@checks_model(NEVER_MEET, on=("slurm",))
def scripts_leave_the_ranks_alone(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(PytorchFields):
        words = words_of([*workload.spec.command, *workload.spec.args])
        for _, flaw in _option_flaws(words, workload.pods):
            yield Problem((*workload.path, "command"), f"{workload.name} {flaw}")


@checks_edited(NEVER_MEET, "Job")
def workers_keep_their_names(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if not (workload := _pytorch_workload(outcome, obj)):
        return
    fix = "Leave that field as gpufleet sets it."
    if text(obj, "spec", "template", "spec", "subdomain") != workload.name:
        yield "subdomain", f"has workers that the Service {workload.name} gives no name", fix
    if text(obj, "spec", "completionMode") != "Indexed":
        yield "completionMode", "is not Indexed, so its workers have no ranks", fix
    for key in ("parallelism", "completions"):
        if dig(obj, "spec", key) != workload.pods:
            yield key, f"has another {key} than its {count(workload.pods, 'worker')}", fix


@checks_model(NO_TORCHRUN, on=SCHEDULED)
def torchrun_starts_the_ranks(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(PytorchFields):
        words = [*workload.spec.command, *workload.spec.args]
        is_python = re.fullmatch(r"(.*/)?python[0-9.]*", "".join(workload.spec.command[:1]))
        if is_python and workload.spans_nodes and not any(w.endswith(_LAUNCHERS) for w in words):
            message = f"{workload.name} has {workload.pods} workers, and does not use torchrun"
            yield Problem((*workload.path, "command"), message)


@checks_model(NAME_TOO_LONG)
def host_names_fit(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(PytorchFields):
        length = len(f"{workload.name}--{workload.pods - 1}") + HASH_LENGTH
        what = "with its hash, the last worker's host name"
        yield from too_long(workload.path, what, length, LABEL_LENGTH)
