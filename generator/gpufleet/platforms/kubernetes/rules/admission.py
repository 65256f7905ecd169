"""Pod Security, OpenShift's SCCs and quotas, in the namespaces that the tree itself defines."""

from collections.abc import Iterator

from gpufleet.extension.inspection import blame, edited, is_on, namespace_of, texts
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error
from gpufleet.findings import listing
from gpufleet.kube import objects
from gpufleet.kube.objects import Object, containers, dig, dig_map, dig_maps, pod_templates
from gpufleet.model.operators import Kustomize
from gpufleet.platforms.kubernetes.namespaces import POD_SECURITY
from gpufleet.platforms.kubernetes.rules.names import NAMESPACE_TAKEN
from gpufleet.platforms.rules.tenants import NOT_PRIVILEGED

_BASELINE_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "SETFCAP"),
    *("NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced",
    *(f"net.ipv4.ip_{name}" for name in ("local_port_range", "local_reserved_ports")),
    *("net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range"),
    *(f"net.ipv4.tcp_{name}" for name in ("syncookies", "fin_timeout", "rmem", "wmem")),
    *(f"net.ipv4.tcp_keepalive_{name}" for name in ("time", "intvl", "probes")),
}
_CONTAINER_TYPES = (None, "", "container_t", "container_init_t", "container_kvm_t")
_RESTRICTED_VOLUMES = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "projected"),
    *("persistentVolumeClaim", "secret"),
}
# OpenShift gives each namespace a range of user ids above this.
_FIRST_NAMESPACE_UID = 1_000_000_000

REFUSED = error(
    "pod-not-admitted",
    reason="Pod Security, or OpenShift's restricted SCC, refuses the pod. Its Deployment or Job "
    "syncs, and no pod ever appears.",
    fix="Remove the setting, or run the pod as a tenant with `privileged: true`.",
    source="Kubernetes' Pod Security admission; OpenShift's restricted-v2 SCC",
)
QUOTA_NEEDS_REQUESTS = error(
    "quota-needs-requests",
    reason="Where a quota counts CPU or memory, a container that does not state it is refused.",
    fix="Set the workload's `cpus` and `memory`, or carry a LimitRange with defaults.",
    source="Kubernetes' ResourceQuota admission",
)


def _contexts(template: Object) -> list[Object]:
    holders = [template.get("spec"), *containers(template)]
    return [dig_map(holder, "securityContext") for holder in holders]


def _added(template: Object) -> set[str]:
    return {name for c in _contexts(template) for name in texts(dig(c, "capabilities", "add"))}


def _volume_types(template: Object) -> set[str]:
    return {key for volume in dig_maps(template, "spec", "volumes") for key in volume}


def beyond_baseline(template: Object) -> Iterator[str]:
    host_namespaces = ("hostNetwork", "hostPID", "hostIPC")
    yield from (key for key in host_namespaces if is_on(template, "spec", key))
    yield from sorted(_volume_types(template) & {"hostPath"})
    yield from sorted(_added(template) - _BASELINE_CAPABILITIES)
    if any(port.get("hostPort") for c in containers(template) for port in dig_maps(c, "ports")):
        yield "hostPort"
    for context in _contexts(template):
        linux = dig_map(context, "seLinuxOptions")
        found = {
            "privileged": is_on(context, "privileged"),
            "procMount": context.get("procMount", "Default") != "Default",
            "seccompProfile": dig(context, "seccompProfile", "type") == "Unconfined",
            "appArmorProfile": dig(context, "appArmorProfile", "type") == "Unconfined",
            "seLinuxOptions": linux.get("user")
            or linux.get("role")
            or linux.get("type") not in (*_CONTAINER_TYPES, "container_engine_t"),
            "sysctls": {str(s.get("name")) for s in dig_maps(context, "sysctls")} - _SAFE_SYSCTLS,
        }
        yield from (key for key, is_there in found.items() if is_there)


def _beyond_either_restricted(template: Object) -> Iterator[str]:
    """What both the Pod Security level and the SCC of that name refuse."""
    yield from beyond_baseline(template)
    yield from sorted(_volume_types(template) - _RESTRICTED_VOLUMES)
    yield from sorted(_added(template) - {"NET_BIND_SERVICE"})


def beyond_restricted(template: Object) -> Iterator[str]:
    yield from _beyond_either_restricted(template)
    pod, *own = _contexts(template)
    for context in own:
        merged = pod | context
        found = {
            "allowPrivilegeEscalation": context.get("allowPrivilegeEscalation") is not False,
            "capabilities": "ALL" not in texts(dig(context, "capabilities", "drop")),
            "runAsNonRoot": not is_on(merged, "runAsNonRoot"),
            "runAsUser": 0 in (pod.get("runAsUser"), context.get("runAsUser")),
            "seccompProfile": "seccompProfile" not in merged,
        }
        yield from (key for key, is_there in found.items() if is_there)


def _beyond_restricted_scc(template: Object) -> Iterator[str]:
    yield from _beyond_either_restricted(template)
    for context in _contexts(template):
        for key in ("runAsUser", "fsGroup"):
            if isinstance(number := context.get(key), int) and number < _FIRST_NAMESPACE_UID:
                yield key
        if is_on(context, "allowPrivilegeEscalation"):
            yield "allowPrivilegeEscalation"


def _may_have_another_scc(outcome: Outcome, namespace: str, template: Object) -> bool:
    account = dig(template, "spec", "serviceAccountName") or "default"
    ours = {"name": account, "namespace": namespace}
    is_in_tree = account == "default"
    for obj in outcome.built.objects():
        role = str(dig(obj, "roleRef", "name"))
        if obj["kind"] == "ServiceAccount":
            is_in_tree |= ours.items() <= obj["metadata"].items()
        elif obj["kind"] == "SecurityContextConstraints":
            return True
        elif role not in ("edit", "view", "admin"):
            for subject in dig_maps(obj, "subjects"):
                subject = {"namespace": namespace_of(obj)} | subject
                if subject.get("kind") == "Group" or ours.items() <= subject.items():
                    return True
    return not is_in_tree


def refusal(outcome: Outcome, obj: Object, template: Object) -> tuple[str, list[str]] | None:
    """Who refuses the pod, and for which settings."""
    name = namespace_of(obj)
    namespaces = (n for n in outcome.built.objects("Namespace") if n["metadata"]["name"] == name)
    if (namespace := next(namespaces, None)) is None:
        return None
    level = dig(namespace, "metadata", "labels", POD_SECURITY)
    judge = {"baseline": beyond_baseline, "restricted": beyond_restricted}.get(level)
    if judge and (settings := list(dict.fromkeys(judge(template)))):
        return f"Pod Security level {level} in {name}", settings
    by_scc = _beyond_restricted_scc(template) if outcome.cluster.is_openshift else ()
    settings = list(dict.fromkeys(by_scc))
    if settings and not _may_have_another_scc(outcome, name, template):
        return "the restricted SCC", settings
    return None


@checks_outcome(REFUSED)
def pods_are_admitted(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    # A workload can also land in a namespace that was made, or edited, for something else.
    guests = any(workload.spec.namespace for workload in cluster.workloads.values())
    everything = guests or edited(outcome, "Namespace") or cluster.spec.patches
    for obj in outcome.built.objects() if everything else outcome.edited:
        refusals = (refusal(outcome, obj, template) for template, _ in pod_templates(obj))
        found = next(filter(None, refusals), None)
        path = outcome.built.origin(obj).path
        if found and not outcome.is_refused(path, NOT_PRIVILEGED, NAMESPACE_TAKEN):
            judge, settings = found
            message = f"{judge} refuses the pods of {objects.describe(obj)} for {listing(settings)}"
            fix = "Remove the setting, or carry a RoleBinding of an SCC to the pod's account."
            yield blame(outcome, obj, settings[0], message, fix if "SCC" in judge else None)


@checks_outcome(QUOTA_NEEDS_REQUESTS)
def containers_state_what_quotas_count(outcome: Outcome) -> Iterator[Problem]:
    with_defaults = {namespace_of(obj) for obj in edited(outcome, "LimitRange")}
    for quota in edited(outcome, "ResourceQuota"):
        namespace, spec = namespace_of(quota), dig_map(quota, "spec")
        if namespace in with_defaults or spec.get("scopes") or spec.get("scopeSelector"):
            continue
        counted = [k for k in dig_map(spec, "hard") if k.rpartition(".")[2] in ("cpu", "memory")]
        for obj in outcome.built.objects():
            templates = pod_templates(obj) if namespace_of(obj) == namespace else ()
            own = [container for template, _ in templates for container in containers(template)]
            if missing := [key for key in counted if not all(_states(c, key) for c in own)]:
                counts = f"{objects.describe(quota)} counts {listing(missing)}"
                message = f"{counts}, and {objects.describe(obj)} lacks it"
                yield blame(outcome, obj, "resources", message)


def _states(container: Object, counted: str) -> bool:
    sections = ("limits",) if counted.startswith("limits.") else ("limits", "requests")
    return any(counted.rpartition(".")[2] in dig_map(container, "resources", s) for s in sections)


@checks_edited(REFUSED, "Namespace")
def operands_may_mount_the_host(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    operators = outcome.cluster.operators.values()
    homes = {op.namespace for op in operators if not isinstance(op.install, Kustomize)}
    level = dig(obj, "metadata", "labels", POD_SECURITY)
    if obj["metadata"]["name"] in homes and level in ("baseline", "restricted"):
        flaw = f"enforces {level}, which refuses its operator's DaemonSets"
        yield POD_SECURITY, flaw, "Leave its level at `privileged`."
