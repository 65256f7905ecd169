"""For rules about single objects, and about the Helm values of an operator."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gpufleet.extension.built import Chart
from gpufleet.extension.inspection import blame, edited, is_changed, is_on, variables
from gpufleet.extension.node_matching import untolerated
from gpufleet.extension.rules import Outcome, Problem, checks_outcome
from gpufleet.extension.shared_rules import LABEL_LENGTH, NAME_TOO_LONG, VALUE_BREAKS_STACK
from gpufleet.findings import KeyPath, Rule, listing
from gpufleet.kube.containers import Container
from gpufleet.kube.objects import Object, describe, dig_map, dig_maps, identity
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.spec.nodes import InvalidInput, to_data
from gpufleet.spec.reader import parse

# A word that a patch would mention, what the object does wrong, and perhaps a fix of its own.
Flaw = tuple[str, str] | tuple[str, str, str]
ObjectCheck = Callable[[Outcome, Object], Iterable[Flaw]]
ContainerCheck = Callable[[Outcome, Container], Iterable[Flaw]]
# Yields the dotted path of each harmful value, and its effect.
ValuesCheck = Callable[[Cluster, dict[str, Any]], Iterable[tuple[str, str]]]

# Features add to these two. What a patch must not undo in an object of gpufleet's:
SAFEGUARDS: list[ObjectCheck] = []
# The names of the volumes that a kind's operator adds to its pods.
ADDED_VOLUMES: dict[str, tuple[str, ...]] = {}


def blame_each(outcome: Outcome, obj: Object, flaws: Iterable[Flaw]) -> Iterator[Problem]:
    for word, flaw, *fix in flaws:
        yield blame(outcome, obj, word, f"{describe(obj)} {flaw}", *fix)


def checks_edited(rule: Rule, *kinds: str) -> Callable[[ObjectCheck], ObjectCheck]:
    """Runs the function on each patched or carried object of these kinds, or of any kind."""

    def register(check: ObjectCheck) -> ObjectCheck:
        @checks_outcome(rule, if_edited=True)
        def check_each(outcome: Outcome) -> list[Problem]:
            objects = edited(outcome, *kinds) if kinds else outcome.edited
            return [p for obj in objects for p in blame_each(outcome, obj, check(outcome, obj))]

        return check

    return register


def checks_containers(
    rule: Rule, *, if_edited: bool = False
) -> Callable[[ContainerCheck], ContainerCheck]:
    """Runs the function on each container, as it is after `env`, `args`, `pod` and patches."""

    def register(check: ContainerCheck) -> ContainerCheck:
        @checks_outcome(rule, if_edited=if_edited)
        def check_each(outcome: Outcome) -> Iterator[Problem]:
            for container in outcome.containers:
                if flaws := list(check(outcome, container)):
                    yield from blame_each(outcome, container.obj, flaws)

        return check

    return register


def checks_values(key: str, **subcharts: str) -> Callable[[ValuesCheck], ValuesCheck]:
    """Runs the function on the final values of an operator's chart.

    `subcharts` names the subchart of each other operator that comes in this chart.
    """

    def register(check: ValuesCheck) -> ValuesCheck:
        @checks_outcome(VALUE_BREAKS_STACK)
        def check_chart(outcome: Outcome) -> Iterator[Problem]:
            for values, holder in final_values(outcome, key):
                for dotted, effect in check(outcome.cluster, values):
                    steps, message = dotted.split("."), f"this value of `{dotted}` {effect}"
                    owners = [(key, steps)]
                    owners += [(k, steps[1:]) for k, name in subcharts.items() if name == steps[0]]
                    paths = [("operators", owner, "values", *rest) for owner, rest in owners]
                    written = [path for path in paths if outcome.cluster.source.has(*path)]
                    if holder and not written:
                        yield blame(outcome, holder, steps[-1], message)
                    else:
                        yield Problem((written or paths)[0], message)

        return check

    return register


def final_values(outcome: Outcome, key: str) -> Iterator[tuple[dict[str, Any], Object | None]]:
    """The values of an operator's chart, with the patched object that holds them, if any."""
    patched = [obj for obj in outcome.edited if outcome.built.origin(obj).place is None]
    for component in outcome.built.components:
        if isinstance(chart := component.source, Chart) and component.path[1] == key:
            values, holder = chart.values, None
            for obj in patched:
                helm = dig_map(obj, "spec", "source", "helm") or dig_map(obj, "spec")
                if helm.get("releaseName") == chart.name:
                    values, holder = dig_map(helm, "values") | dig_map(helm, "valuesObject"), obj
            yield values, holder


def second_of_its_kind(outcome: Outcome, obj: Object, *, per_namespace: bool) -> Iterator[Flaw]:
    scope = 3 if per_namespace else 2
    kin = [o for o in outcome.built.objects() if identity(o)[:scope] == identity(obj)[:scope]]
    first = min(kin, key=lambda other: outcome.built.origin(other).place is not None)
    if first["metadata"]["name"] != obj["metadata"]["name"]:
        fix = "Use `patches` on the first instead."
        yield obj["kind"], f"is a second one, beside {describe(first)}", fix


def lost_variables(obj: Object, key: str, names: Iterable[str]) -> Iterator[Flaw]:
    """Those that the spec asks for, and the section `key` of a policy no longer has."""
    part = dig_map(obj, "spec", key)
    lost = [name for name in names if name not in variables(part)]
    if lost and is_on(part, "enabled", default=bool(part)):
        yield key, f"loses {listing(lost)} from {key}.env, since `merge` replaces a list whole"


def needs_packages(outcome: Outcome, policy: Object, driver: str) -> Problem:
    start = f"the {driver} driver compiles on the node, from public package repositories"
    if place := outcome.built.origin(policy).place:
        return Problem((), start, f"Give {describe(policy)} a `repoConfig`.", place)
    return Problem(("airgap",), f"{start}: set airgap.packageRepoConfig")


def unreached_pool(pools: Iterable[Pool], tolerations: Any, *built_in: str) -> str | None:
    """A pool whose taints keep a DaemonSet away. `built_in` are the keys it always tolerates."""
    given = dig_maps(tolerations) + [{"key": k, "operator": "Exists"} for k in built_in]
    return next((pool.name for pool in pools if untolerated(given, pool)), None)


def read_yaml(text: object) -> dict[str, Any]:
    """YAML that a patch put into a string."""
    try:
        documents, _ = parse(str(text), "")
    except InvalidInput:
        return {}
    return dig_map(to_data(documents[0])) if documents else {}


def final_name_too_long(outcome: Outcome, obj: Object, path: KeyPath) -> Iterator[Problem]:
    name = obj["metadata"]["name"]
    if len(name) > LABEL_LENGTH:
        message = f"{describe(obj)} has {len(name)} characters, and may have {LABEL_LENGTH}"
        if is_changed(outcome, obj):
            yield blame(outcome, obj, name, message)
        elif not outcome.is_refused(path, NAME_TOO_LONG):
            yield Problem(path, message)
