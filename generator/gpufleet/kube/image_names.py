"""Image references: their full form, and their name on a mirror."""

import re
from functools import lru_cache

HOST = r"[A-Za-z0-9](?:[-A-Za-z0-9.]*[A-Za-z0-9])?(?::[0-9]{1,5})?"
PATH_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
IMAGE = (
    rf"(?:{HOST}/)?{PATH_PART}(?:/{PATH_PART})*"
    r"(?::[A-Za-z0-9_][-A-Za-z0-9_.]{0,127})?(?:@sha256:[0-9a-f]{64})?"
)
DOCKER_HUB = "docker.io"
_REFERENCE = re.compile(IMAGE)
_PARTS = re.compile(r"((?:[^/]*/)*[^:@]*)(.*)")
_IN_CLUSTER = re.compile(r"(localhost|127\.0\.0\.1|.*\.svc(\.cluster\.local)?)(:[0-9]+)?")


def names_host(name: str) -> bool:
    """Container runtimes take a first part without a dot or a port for a Docker Hub user."""
    first, slash, _ = name.partition("/")
    return bool(slash) and ("." in first or ":" in first or first == "localhost")


@lru_cache(maxsize=1024)
def split(reference: str) -> tuple[str, str] | None:
    """The full name, and the `:tag` or `@digest` as written. None for text that is no image."""
    parts = _REFERENCE.fullmatch(reference) and _PARTS.fullmatch(reference)
    if not parts:
        return None
    name = parts[1] if names_host(parts[1]) else f"{DOCKER_HUB}/{parts[1]}"
    host, _, path = name.partition("/")
    if host in (DOCKER_HUB, f"index.{DOCKER_HUB}"):
        name = f"{DOCKER_HUB}/{path}" if "/" in path else f"{DOCKER_HUB}/library/{path}"
    return name, parts[2]


def joined(name: str, version: object) -> str:
    """A reference from the separate fields of a policy or chart."""
    return f"{name}{'@' if str(version).startswith('sha256:') else ':'}{version}"


def on_mirror(name: str, registry: str) -> str:
    """Where oc-mirror puts a full name. An image on that host, or in the cluster, stays."""
    host, _, path = name.partition("/")
    if host.lower() == registry.partition("/")[0].lower() or _IN_CLUSTER.fullmatch(host):
        return name
    return f"{registry}/{path}"


def copy_pair(reference: str, registry: str) -> tuple[str, str]:
    """The source and target of a copy. skopeo refuses a tag together with a digest."""
    name, version = split(reference) or (reference, "")
    tag, at, digest = version.partition("@")
    return name + (at + digest or tag), on_mirror(name, registry) + (tag or at + digest)
