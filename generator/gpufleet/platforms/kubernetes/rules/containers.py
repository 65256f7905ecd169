"""Commands and variables that do not mean in a pod what they mean in a shell."""

import re
from collections.abc import Iterator

from gpufleet.extension.inspection import blame, namespace_of
from gpufleet.extension.object_checks import Flaw, checks_containers
from gpufleet.extension.rules import (
    SCHEDULED,
    Outcome,
    Problem,
    checks_model,
    checks_outcome,
    warning,
)
from gpufleet.kube.containers import Container, command_line
from gpufleet.kube.objects import describe, dig, dig_maps, text
from gpufleet.model.cluster import Cluster

# Programs that read `<NAME>_PORT` as a number, by the name of the Service that would set it
# (vllm/envs.py; sglang/srt/utils/network.py; jupyter_server/serverapp.py).
_READ_AS_A_NUMBER = {"vllm": "vLLM", "sglang": "SGLang", "jupyter": "Jupyter"}
_SHELL_OPTION = re.compile("-[a-z]*c")
_OPTION_WITH_VALUE = re.compile(r"--[a-z][-\w]* \S")
_WHOLE_VARIABLE = re.compile(r"(?:--[-\w]+=)?(\$\{?(\w+)\}?)")

ONE_WORD = warning(
    "command-is-one-word",
    reason="No shell splits `command` or `args`. An entry with spaces is taken for one program, "
    "or for one unknown option.",
    fix="Give each word its own entry, or write [sh, -c, <the line>].",
    source="Kubernetes' pod API",
)
NOT_EXPANDED = warning(
    "variable-not-expanded",
    reason="No shell reads `env`, `command` or `args`, so $NAME stays as it is written. A pod "
    "expands $(NAME), but never with a variable of the image, such as PATH.",
    fix="Write the whole value, or set the variable in a shell: [sh, -c, <the line>].",
    source="kubernetes/kubernetes third_party/forked/golang/expansion/expand.go",
)
SERVICE_LINK = warning(
    "service-name-sets-variable",
    reason="The kubelet gives each pod `<SERVICE>_PORT=tcp://...` for every Service of its "
    "namespace. vLLM, SGLang and Jupyter read that variable as a number, and stop.",
    fix="Set `pod: {enableServiceLinks: false}`, or give the Service another name.",
    source="kubernetes/kubernetes pkg/kubelet/envvars/envvars.go",
)


def _is_a_line(program: str) -> bool:
    """A path with a space in it has a slash before the space, and no option after it."""
    return " " in program and (" -" in program or "/" not in program.partition(" ")[0])


@checks_model(ONE_WORD, on=SCHEDULED)
def commands_are_split(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        for program in filter(_is_a_line, workload.spec.command[:1]):
            yield Problem((*workload.path, "command"), f'"{program[:80]}" is taken for one word')


def _has_a_shell(line: list[str]) -> bool:
    return any(map(_SHELL_OPTION.fullmatch, line))


@checks_containers(ONE_WORD)
def final_commands_are_split(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    line = command_line(container.fields)
    joined = [entry for entry in line[:1] if container.fields.get("command") and _is_a_line(entry)]
    if not _has_a_shell(line):
        joined += filter(_OPTION_WITH_VALUE.match, line)
    if joined and not outcome.is_refused(outcome.built.origin(container.obj).path, ONE_WORD):
        yield joined[0], f'takes "{joined[0][:80]}" for one word'


def _names_itself(name: str, value: str) -> bool:
    return "$" in value and re.search(rf"\$[{{(]?{re.escape(name)}\b", value) is not None


@checks_containers(NOT_EXPANDED)
def variables_are_expanded(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    # `envFrom` and earlier entries come first, so $(NAME) may stand for one of those.
    defined = set(container.variables) if container.fields.get("envFrom") else set()
    for entry in dig_maps(container.fields, "env"):
        name, value = text(entry, "name"), text(entry, "value")
        if _names_itself(name, value.replace(f"$({name})", "") if name in defined else value):
            yield name, f"sets {name} to text that holds ${name}, and so loses the image's value"
        defined.add(name)
    line = command_line(container.fields)
    for match in () if _has_a_shell(line) else map(_WHOLE_VARIABLE.fullmatch, line):
        if match and match[2] in container.variables:
            yield match[1], f"passes {match[1]} as it is written", f"Write $({match[2]})."


@checks_model(NOT_EXPANDED, on=("slurm",))
def slurm_variables_are_whole(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        for name, value in workload.spec.env.items():
            if isinstance(value, str) and _names_itself(name, value):
                fix = f"Write the whole value, or put an `export {name}=...` line in `setup`."
                message = f"the script sets {name} to text that holds ${name}"
                yield Problem((*workload.path, "env", name), message, fix)


@checks_outcome(SERVICE_LINK)
def services_set_no_known_variable(outcome: Outcome) -> Iterator[Problem]:
    for service in outcome.built.objects("Service"):
        name = service["metadata"]["name"]
        if name not in _READ_AS_A_NUMBER or dig(service, "spec", "clusterIP") == "None":
            continue
        variable = f"{name.upper()}_PORT"
        for obj, template, fields, variables, _ in outcome.containers:
            is_linked = dig(template, "spec", "enableServiceLinks") is not False
            is_near = namespace_of(obj) == namespace_of(service)
            may_read = obj["metadata"]["name"] == name or name in text(fields, "image")
            if is_linked and is_near and may_read and variable not in variables:
                gives = f"{describe(service)} gives {describe(obj)} {variable}=tcp://..."
                message = f"{gives}, which stops {_READ_AS_A_NUMBER[name]}"
                yield blame(outcome, obj, "enableServiceLinks", message)
