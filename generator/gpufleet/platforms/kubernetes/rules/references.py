"""Names in one object that lead to no other."""

from collections.abc import Iterable, Iterator
from typing import Any

from gpufleet.extension.inspection import PROVIDES, REFERENCES, Name, Reference, blame, namespace_of
from gpufleet.extension.rules import Outcome, Problem, checks_outcome
from gpufleet.extension.shared_rules import DANGLING, NOT_IN_TREE
from gpufleet.findings import Rule, suggest
from gpufleet.kube.objects import Object, containers, describe, dig, dig_maps, pod_templates
from gpufleet.model.cluster import Cluster

# Those that Kubernetes or OpenShift puts into every namespace.
_ALWAYS_THERE = ("default", "builder", "deployer", "kube-root-ca.crt", "openshift-service-ca.crt")


def _provided(objects: Iterable[Object]) -> dict[Name, str]:
    """Each name that these objects provide, with the kind of the one that does."""
    found: dict[Name, str] = {}
    for obj in objects:
        own = Name(obj["kind"], namespace_of(obj), obj["metadata"]["name"])
        others = (name for provides in PROVIDES for name in provides(obj))
        found |= dict.fromkeys((own, *others), own.kind)
    return found


def _pod_references(template: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "ServiceAccount", dig(template, "spec", "serviceAccountName")
    maps = []
    for volume in dig_maps(template, "spec", "volumes"):
        yield "PersistentVolumeClaim", dig(volume, "persistentVolumeClaim", "claimName")
        maps.append(dig(volume, "configMap"))
    for container in containers(template):
        maps += [dig(source, "configMapRef") for source in dig_maps(container, "envFrom")]
        maps += [dig(v, "valueFrom", "configMapKeyRef") for v in dig_maps(container, "env")]
    yield from (("ConfigMap", dig(each, "name")) for each in maps if not dig(each, "optional"))


def _built_in_references(obj: Object) -> Iterator[Reference]:
    kind, namespace, spec = obj["kind"], namespace_of(obj), obj.get("spec")
    near = [each for template, _ in pod_templates(obj) for each in _pod_references(template)]
    if kind == "Route":
        near.append(("Service", dig(spec, "to", "name")))
    if kind in ("HorizontalPodAutoscaler", "ScaledObject"):
        target = dig(spec, "scaleTargetRef", "kind") or "Deployment"
        near.append((str(target), dig(spec, "scaleTargetRef", "name")))
    for rule in dig_maps(spec, "rules") if kind == "Ingress" else ():
        paths = dig_maps(rule, "http", "paths")
        near += [("Service", dig(path, "backend", "service", "name")) for path in paths]
    for rule in dig_maps(spec, "rules") if kind == "HTTPRoute" else ():
        local = (each for each in dig_maps(rule, "backendRefs") if "namespace" not in each)
        near += [(str(each.get("kind", "Service")), each.get("name")) for each in local]
    yield from (Reference(obj, Name(of, namespace, str(name))) for of, name in near if name)
    if namespace:
        yield Reference(obj, Name("Namespace", "", namespace))


def _declared_elsewhere(cluster: Cluster) -> set[Name]:
    """What the spec says exists without gpufleet, and the cluster's README lists."""
    known = set()
    certificates = cluster.spec.proxy.ca_config_map if cluster.spec.proxy else None
    for workload in cluster.workloads.values():
        claims = (volume.claim for volume in workload.spec.volumes.values() if volume.claim)
        known |= {Name("PersistentVolumeClaim", workload.namespace, claim) for claim in claims}
        known.add(Name("ConfigMap", workload.namespace, certificates or ""))
    return known


def _before_patches(cluster: Cluster) -> dict[Name, str]:
    # Here, so that loading the rules does not load the whole back end.
    from gpufleet.platforms.kubernetes.build import components

    built = components(cluster) if cluster.spec.patches else []
    return _provided(obj for component in built for obj in component.objects)


def _unresolved(outcome: Outcome) -> Iterator[tuple[Rule, Problem]]:
    cluster, patches = outcome.cluster, outcome.cluster.spec.patches
    is_annotated = any(workload.spec.annotations for workload in cluster.workloads.values())
    if not (outcome.edited or patches or is_annotated):
        return
    there = set(_provided(outcome.built.objects()))
    known = there | _declared_elsewhere(cluster)
    references = [each for find in REFERENCES for each in find(outcome, there)]
    references += [each for obj in outcome.built.objects() for each in _built_in_references(obj)]
    missing = [r for r in references if r.name not in known and r.name.name not in _ALWAYS_THERE]
    before = _before_patches(cluster) if missing else {}
    reported = set()
    for obj, name, rule, fix in missing:
        message = f"{describe(obj)} needs the {name}, which is not in the tree"
        is_in_our_namespace = Name("Namespace", "", name.namespace) in there
        # Whoever removes a Namespace or a claim from the tree has made it in some other way.
        if name in before and name.kind not in ("Namespace", "PersistentVolumeClaim"):
            if name not in reported:
                reported.add(name)
                aimed = [key for key in patches if patches[key].target.kind == before[name]]
                likeliest = max(aimed or patches, key=lambda key: patches[key].remove)
                fix = "Keep it, or patch what names it too."
                yield DANGLING, Problem(("patches", likeliest), message, fix)
        elif rule or (is_in_our_namespace and name not in before):
            fix = fix or _hint(name, there)
            yield rule or NOT_IN_TREE, blame(outcome, obj, name.name, message, fix)


def _hint(name: Name, there: set[Name]) -> str:
    kin = sorted(other for other in there if other.kind == name.kind)
    if elsewhere := next((other for other in kin if other.name == name.name), None):
        return f"The tree has it in {elsewhere.namespace}. Move it to {name.namespace}."
    near = [other.name for other in kin if other.namespace == name.namespace]
    return suggest(name.name, near, DANGLING.fix)


@checks_outcome(DANGLING)
def references_lead_somewhere(outcome: Outcome) -> Iterator[Problem]:
    return (problem for rule, problem in _unresolved(outcome) if rule is DANGLING)


@checks_outcome(NOT_IN_TREE)
def references_stay_in_the_tree(outcome: Outcome) -> Iterator[Problem]:
    return (problem for rule, problem in _unresolved(outcome) if rule is NOT_IN_TREE)
