"""Small pieces that Kubernetes objects are made of, and ways to look into objects."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# No two objects share a dict or list, so each can be changed in place.
Object = dict[str, Any]
RBAC = "rbac.authorization.k8s.io"
_NOTHING: tuple[object, ...] = (None, [], {})


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that say something. Server-side apply refuses a null."""
    return {key: value for key, value in fields.items() if value or value not in _NOTHING}


def make(
    api_version: str,
    kind: str,
    name: str,
    namespace: str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    **body: Any,
) -> Object:
    metadata: dict[str, Any] = {"name": name}
    if namespace:
        metadata["namespace"] = namespace
    if labels:
        metadata["labels"] = dict(labels)
    if annotations:
        metadata["annotations"] = dict(annotations)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def binding(name: str, namespace: str | None, role: str, subjects: list[dict[str, str]]) -> Object:
    """Binds a ClusterRole in a namespace or, without one, everywhere."""
    kind = "RoleBinding" if namespace else "ClusterRoleBinding"
    role_ref = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return make(f"{RBAC}/v1", kind, name, namespace, roleRef=role_ref, subjects=subjects)


def env_list(variables: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{"name": name, "value": value} for name, value in variables.items()]


def tolerate_all() -> list[dict[str, str]]:
    """For operands. A constant, so that a new taint on one pool restarts nothing elsewhere."""
    return [{"operator": "Exists"}]


def copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: copy(item) for key, item in value.items()}
    return [copy(item) for item in value] if isinstance(value, list) else value


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None. Patches and users' manifests can give objects any shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def dig_map(value: Any, *path: str) -> dict[str, Any]:
    # As `dig`, without its call: this is the commonest function of all.
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def dig_maps(value: Any, *path: str) -> list[dict[str, Any]]:
    """The maps in the list at `path`."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: Any, *path: str) -> str:
    """The scalar at `path` as text. Empty if there is none."""
    found = dig(value, *path)
    if isinstance(found, bool):
        return str(found).lower()
    return str(found) if isinstance(found, (str, int, float)) else ""


def put(data: dict[str, Any], path: Iterable[str], value: Any) -> None:
    """Sets the value at `path`, and makes the maps that lead to it."""
    *parents, last = path
    for key in parents:
        if not isinstance(data.get(key), dict):
            data[key] = {}
        data = data[key]
    data[last] = value


def identity(obj: Object) -> tuple[str, str, str, str]:
    """The group, kind, namespace and name: what makes two objects one on a cluster."""
    metadata = obj["metadata"]
    group = obj["apiVersion"].rpartition("/")[0]
    return group, obj["kind"], metadata.get("namespace", ""), metadata["name"]


def describe(obj: Object) -> str:
    _, kind, namespace, name = identity(obj)
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def pod_templates(obj: Object) -> Iterator[tuple[dict[str, Any], int | None]]:
    """Each pod template of an object, with its replicas: None for one on every node."""
    kind, spec = obj["kind"], obj.get("spec")
    if kind == "Pod":
        yield obj, 1
        return
    if kind == "CronJob":
        kind, spec = "Job", dig_map(spec, "jobTemplate", "spec")
    if not isinstance(spec, dict):
        return
    # MPIJob, PyTorchJob and their kin hold a template for each role.
    holders = [spec] if "template" in spec else []
    for key in spec if "ReplicaSpecs" in "".join(spec) else ():
        if key.endswith("ReplicaSpecs"):
            holders += dig_map(spec, key).values()
    for holder in holders:
        if dig_maps(holder, "template", "spec", "containers"):
            counts = [holder.get("parallelism" if kind == "Job" else "replicas", 1)]
            counts += [holder.get("completions")]
            pods = min((n for n in counts if isinstance(n, int)), default=1)
            yield holder["template"], None if kind == "DaemonSet" else max(pods, 0)


def containers(template: dict[str, Any]) -> list[dict[str, Any]]:
    return dig_maps(template, "spec", "initContainers") + dig_maps(template, "spec", "containers")
