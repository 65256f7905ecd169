"""How the GPU Operator is installed, and what that tells of the platform and the stack."""

import re

from gpufleet.catalog.stacks import stacks
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import Counterpart, Draft, non_empty
from gpufleet.extension.importing.installs import name_release, operator_settings
from gpufleet.extension.importing.site import Site, labels_of, name_of, namespace_of
from gpufleet.extension.importing.values import Data, environment, flag, take
from gpufleet.features import nfd
from gpufleet.features.gpu import OPERATOR
from gpufleet.features.gpu.importing.configs import GpuConfigs
from gpufleet.features.gpu.importing.policy import GpuPolicy, is_older
from gpufleet.features.gpu.install import operator_line
from gpufleet.kube.objects import dig_map, put, text, tolerate_all
from gpufleet.kube.releases import HELM_NAMESPACE
from gpufleet.kube.selectors import selected_keys
from gpufleet.model.cluster import version_tuple
from gpufleet.model.pools import DRIVER_LABEL, FABRIC_LABEL

_PATH_MARKS = {"/rke2/": "rke2", "/k3s/": "k3s", "/k0s/": "k0s", "/microk8s/": "microk8s"}
_FORMER_REPO = "https://nvidia.github.io/gpu-operator"


def suggests_openshift(site: Site, draft: Draft) -> bool:
    policy = draft.recall(GpuPolicy)
    if policy.dumped is None or draft.releases:
        return False
    # Only under OLM does a policy get by without naming its images.
    return (
        flag(policy.spec, "operator", "use_ocp_driver_toolkit")
        or name_of(policy.dumped) == "gpu-cluster-policy"
        or not text(policy.spec, "devicePlugin", "image")
    )


def describe_stack(site: Site, draft: Draft) -> None:
    policy = draft.recall(GpuPolicy)
    draft.spec["stack"] = _stack(site, policy, draft.spec["platform"], draft.spec["version"])
    paths = " ".join(environment(dig_map(policy.spec, "toolkit")).values())
    for mark, distribution in _PATH_MARKS.items():
        if mark in paths and not draft.is_openshift:
            draft.spec.setdefault("distribution", distribution)


def _stack(site: Site, policy: GpuPolicy, platform: str, version: str) -> str:
    """The one nearest to the site's channel, or else the newest that runs on its platform.

    A stack with other defaults only where the site's policies show them. For the rest, the last
    step of the import tries whether it would change anything.
    """
    specs = [each.obj.get("spec") for each in site.of("NicClusterPolicy", "NVIDIADriver")]
    own_drivers = (text(spec, "nodeSelector", DRIVER_LABEL).startswith("pool-") for spec in specs)
    has_later_labels = FABRIC_LABEL in selected_keys(specs) or any(own_drivers)
    here = {
        name: stack
        for name, stack in stacks().items()
        if platform in stack.platforms and (has_later_labels or not stack.defaults.fabric_label)
    }
    if flag(policy.spec, "driver", "useNvidiaDriverCRD"):
        here = {name: stack for name, stack in here.items() if stack.per_pool_drivers}
    names = list(here)
    for dumped in site.of("Subscription"):
        line = re.fullmatch(r"v([0-9]{1,4}\.[0-9]{1,4})", text(dumped.obj, "spec", "channel"))
        if line and text(dumped.obj, "spec", "name") in OPERATOR.names:
            name = next((n for n in names if not is_older(line[1], here[n])), names[-1])
            if operator_line(here[name]) != line[1]:
                site.notes.ask(
                    f"The GPU Operator follows channel {line[0]}, but this spec needs stack "
                    f"{name}, whose policies it may refuse. Move it to that channel, then import "
                    "again."
                )
            return name
    oldest = {name: version_tuple(here[name].platforms[platform][0]) for name in names}
    return next((name for name in names if oldest[name] <= version_tuple(version)), names[-1])


def describe_install(site: Site, draft: Draft) -> None:
    policy, release = draft.recall(GpuPolicy), draft.releases.get(OPERATOR.key)
    if release and release.repo.rstrip("/") == _FORMER_REPO:
        release.repo = ""
    if release and is_older(policy.version or release.exact_version, draft.stack):
        release.version = ""
        take(release.values, "operator", "version")
    annotations = dig_map(policy.dumped.obj, "metadata", "annotations") if policy.dumped else {}
    hints = [
        annotations.get(HELM_NAMESPACE),
        *map(namespace_of, draft.recall(GpuConfigs).maps),
        *(name_of(d) for d in site.of("Namespace") if name_of(d).endswith("gpu-operator")),
    ]
    name_release(draft, OPERATOR, site.of("ClusterPolicy", "NVIDIADriver"))
    gpu = operator_settings(site, draft, OPERATOR, next(filter(None, hints), ""))
    if policy.dumped:
        draft.counterparts.append(Counterpart(policy.dumped))
        usual = "gpu-cluster-policy" if draft.is_openshift else "cluster-policy"
        gpu |= non_empty({"policyName": name_of(policy.dumped) != usual and name_of(policy.dumped)})
        if not draft.is_openshift:
            _note_helm(site, draft, policy, policy.dumped)
    is_bundled = release and flag(release.values, "nfd", "enabled", default=True)
    if is_bundled and nfd.OPERATOR.key not in draft.releases:
        _keep_bundled_nfd(draft, gpu)
    draft.set_operator(OPERATOR.key, gpu)


def _keep_bundled_nfd(draft: Draft, gpu: Data) -> None:
    """Without its worker, nodes lose their labels, and with them the driver."""
    key = nfd.OPERATOR.key
    draft.set_operator(key, {"manage": "config"})
    draft.comments["operators", key, "manage"] = "it comes with the GPU Operator's chart"
    if gpu.get("manage") != "config":
        put(gpu, ("values", "nfd", "enabled"), True)
        worker = ("values", "node-feature-discovery", "worker")
        is_tainted = any(pool.spec.keys() & {"taints", "tolerate"} for pool in draft.pools)
        if is_tainted and "tolerations" not in dig_map(gpu, *worker):
            put(gpu, (*worker, "tolerations"), tolerate_all())


def _note_helm(site: Site, draft: Draft, policy: GpuPolicy, dumped: Dumped) -> None:
    if is_older(policy.version, draft.stack):
        stack = draft.spec["stack"]
        site.notes.ask(
            f"The GPU Operator is at {policy.version}, and the spec is for {stack}, the first "
            "whose chart can do without its own ClusterPolicy. Upgrade it, then import again."
        )
    if policy.from_values or labels_of(dumped).get("app.kubernetes.io/managed-by") == "Helm":
        site.notes.ask(
            f"Helm owns ClusterPolicy {name_of(dumped)}, and deletes it, drivers and all, once "
            "`deployCR` is off. Take it over as docs/guides/adoption.md says."
        )
