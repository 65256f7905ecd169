"""What an air-gapped cluster would still try to fetch from outside."""

import json
import re
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.built import Built, Chart, ImageUse
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error
from gpufleet.findings import KeyPath
from gpufleet.kube.image_names import names_host, on_mirror
from gpufleet.kube.objects import Object, describe, dig
from gpufleet.memo import remembered
from gpufleet.model.cluster import Cluster
from gpufleet.spec.validation import dotted

PUBLIC_SOURCE = error(
    "airgap-public-source",
    reason="An air-gapped cluster cannot fetch a chart, a Git repository or a model from outside.",
    fix="Copy it to a server inside, and name that server in the spec.",
    source="NVIDIA/cloud-native-docs gpu-operator/install-gpu-operator-air-gapped.rst",
)
PUBLIC_HOST = error(
    "airgap-public-host",
    reason="A workload, patch or carried object names a host that an air gap cuts off.",
    fix="Name a server inside. If nothing fetches this address, `ignore` the rule.",
    source="gpufleet's list of well-known public hosts",
)
BAD_REGISTRY = error(
    "airgap-registry-is-public",
    reason="Every image is pulled from `airgap.registry`, so it must be a host inside.",
    fix="Set `airgap.registry` to the site's own registry, such as registry.example.com:5000.",
    source="distribution/reference normalize.go",
)
NAME_COLLISION = error(
    "airgap-images-collide",
    reason="A mirror drops an image's host, so one of two such images would replace the other.",
    fix="Use one of the two, or push one to the mirror under another name and write that name.",
    source="openshift/oc-mirror internal/pkg/additional/",
)

# With their subdomains. Any other host counts as inside.
PUBLIC_HOSTS = (
    # Git
    *("bitbucket.org", "codeberg.org", "dev.azure.com", "github.com", "gitlab.com"),
    # Charts
    *("charts.bitnami.com", "charts.helm.sh", "charts.jetstack.io", "github.io", "ngc.nvidia.com"),
    # Images
    *("docker.com", "docker.io", "gcr.io", "ghcr.io", "mcr.microsoft.com", "nvcr.io"),
    *("public.ecr.aws", "quay.io", "registry.k8s.io"),
    *("registry.access.redhat.com", "registry.connect.redhat.com", "registry.redhat.io"),
    # Models and other files
    *("civitai.com", "hf.co", "huggingface.co"),
    *("download.nvidia.com", "githubusercontent.com", "storage.googleapis.com"),
)
_SUBDOMAINS = tuple(f".{host}" for host in PUBLIC_HOSTS)
# The host of a URL, of git@host:path, or of an image that starts a word.
_HOST = re.compile(
    r"://(?:[^\s/@]*@)?([-\w.]+)|(?<![-\w.])git@([-\w.]+):|(?<![^\s=\"'])([-\w.]+)(?::\d+)?/"
)


def public_host(text: str) -> str | None:
    """The first well-known public host that `text` would fetch from."""
    # Charts often take a registry as a value of its own.
    if text in PUBLIC_HOSTS:
        return text
    hosts = (match[match.lastindex or 0].lower().rstrip(".") for match in _HOST.finditer(text))
    return next((host for host in hosts if f".{host}".endswith(_SUBDOMAINS)), None)


def _sources(cluster: Cluster, built: Built) -> Iterator[tuple[str, str, KeyPath]]:
    """What is fetched, its URL, and the key that gave the URL or, for a default, the one to set."""
    for component in built.components:
        own = (*component.path, "repo")
        if isinstance(source := component.source, Chart):
            key = own if cluster.source.has(*own) else ("airgap", "charts")
            yield f"the chart {source.name}", source.repo, key
        elif source:
            title = cluster.features.operators[str(component.path[1])].title
            yield f"the {title}", source.repo, own
    for workload in cluster.workloads.values():
        for what, key, url, _ in workload.type.downloads(workload.spec):
            yield f"the {what} of workload {workload.name}", url, (*workload.path, *key)
    if (gitops := cluster.spec.gitops) and gitops.repo:
        yield "the config repository", gitops.repo, ("gitops", "repo")


def _address(url: str) -> str:
    """What is left of a URL in each engine's spelling of it."""
    return re.split(r"[:$]", re.sub(r"^[a-z]+://([^/@]*@)?", "", url))[0]


@checks_outcome(PUBLIC_SOURCE)
def public_sources(outcome: Outcome) -> Iterator[Problem]:
    cluster, built = outcome.cluster, outcome.built
    if cluster.spec.airgap is None:
        return
    for what, url, key in _sources(cluster, built):
        host = public_host(url)
        # A patch may have replaced it. Without an engine, no object holds a chart's address.
        by_hand = cluster.spec.gitops is None and key[0] != "workloads"
        if host and (by_hand or _address(url) in json.dumps(list(built.objects()))):
            is_default = not cluster.source.has(*key)
            yield Problem(
                ("airgap",) if is_default and key[0] != "workloads" else key,
                f"{what} comes from {host}, which an air-gapped cluster cannot reach: "
                f"{'set' if is_default else 'change'} {dotted(key)}",
                f"Copy {url} to a server inside, and set `{dotted(key)}` to the copy.",
            )


def _texts(value: Any) -> Iterator[str]:
    """Every text of an object but its type and metadata, which nothing fetches."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += [value[key] for key in value if key not in ("apiVersion", "metadata")]
        elif isinstance(value, list):
            pending += value


def _users_parts(cluster: Cluster, built: Built) -> Iterator[tuple[Any, KeyPath, Object | None]]:
    """Whatever can hold users' free text, the key behind it, and its object."""
    yield cluster.spec.nic_driver.env, ("nicDriver", "env"), None
    for component in built.components:
        if isinstance(component.source, Chart) and cluster.source.has(*component.path, "values"):
            yield _final_values(cluster, built, component.source), (*component.path, "values"), None
        for obj in component.objects:
            origin = built.origin(obj)
            if obj["kind"] == "CustomResourceDefinition":
                continue
            if origin.patches and not origin.place:
                yield obj, _blame(cluster, obj, origin.patches) or origin.path, obj
            elif origin.place or component.cascades:
                yield obj, origin.path, obj


def _final_values(cluster: Cluster, built: Built, chart: Chart) -> list[Any]:
    if cluster.spec.gitops is None:
        return [chart.values]
    return [
        dig(obj, "spec", "values") or dig(obj, "spec", "source", "helm", "valuesObject")
        for obj in built.objects("HelmRelease", "Application")
        if chart.name in (obj["metadata"]["name"], dig(obj, "spec", "source", "chart"))
    ]


def _blame(cluster: Cluster, obj: Object, patches: tuple[str, ...]) -> KeyPath | None:
    """The last patch that wrote a public address which the object still holds."""
    kept = {text for text in _texts(obj) if public_host(text)}
    for name in reversed(patches):
        patch = cluster.spec.patches[name]
        if kept.intersection(_texts([patch.merge, patch.ops])):
            return ("patches", name)
    return None


@remembered
def _may_name_a_public_host(value: Any) -> bool:
    """Nearly always nothing is there, which this tells far sooner than a walk does."""
    return any(map(repr(value).lower().__contains__, PUBLIC_HOSTS))


@checks_outcome(PUBLIC_HOST)
def public_hosts(outcome: Outcome) -> Iterator[Problem]:
    cluster, built = outcome.cluster, outcome.built
    if cluster.spec.airgap is None or public_host(f"{cluster.spec.airgap.registry}/"):
        return
    reported = [_address(url) for _, url, _ in _sources(cluster, built) if public_host(url)]
    for value, path, obj in _users_parts(cluster, built):
        if not _may_name_a_public_host(value):
            continue
        place = built.origin(obj).place if obj else None
        texts = {text for text in _texts(value) if "/" in text or text in PUBLIC_HOSTS}
        hosts = {
            host
            for text in texts
            if (host := public_host(text))
            and (place or path[:1] == ("patches",) or not any(url in text for url in reported))
        }
        for host in sorted(hosts):
            where = describe(obj) if obj and place else dotted(path)
            message = f"{where} names {host}, which an air-gapped cluster cannot reach"
            yield Problem(path, message, place=place)


@checks_model(BAD_REGISTRY)
def registry_is_inside(cluster: Cluster) -> Iterator[Problem]:
    if cluster.spec.airgap is None:
        return
    registry, path = cluster.spec.airgap.registry, ("airgap", "registry")
    if not names_host(f"{registry}/"):
        message = f'airgap.registry "{registry}" has no dot or port, so it means Docker Hub'
        yield Problem(path, message)
    elif host := public_host(f"{registry}/"):
        yield Problem(path, f"airgap.registry is on {host}, a public registry")


@checks_outcome(NAME_COLLISION)
def images_collide(outcome: Outcome) -> Iterator[Problem]:
    airgap, found = outcome.cluster.spec.airgap, outcome.built.mirrored
    if airgap is None or found is None:
        return
    first: dict[str, ImageUse] = {}
    for use in found.uses:
        target = on_mirror(use.name, airgap.registry)
        # Naming the copy itself is no collision, and a digest finds its own content.
        if target == use.name or "@" in use.version:
            continue
        other = first.setdefault(target + use.version, use)
        if other.name != use.name:
            both = f"{other.name}{use.version} and {use.name}{use.version}"
            message = f"{both} would both be {target}{use.version}"
            yield Problem(use.origin.path or ("airgap",), message, place=use.origin.place)
