"""The site's ClusterPolicy: the one it has, or else the one that its Helm values would make."""

import re
from typing import Any

from msgspec import Struct

from gpufleet.catalog.stacks import Stack
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import Draft, HelmInstall
from gpufleet.extension.importing.site import Site, labels_of, where
from gpufleet.extension.importing.values import Data, flag, leaves, take
from gpufleet.features import nfd
from gpufleet.features.gpu import OPERATOR
from gpufleet.features.gpu.build.operands import SANDBOX_SECTIONS
from gpufleet.features.gpu.importing.policy_fields import ON_UNLESS_SET, POLICY_FIELDS
from gpufleet.features.gpu.install import operator_line
from gpufleet.findings import listing
from gpufleet.kube.merging import merge_patch, without_nulls
from gpufleet.kube.objects import dig, dig_map, make, put, text
from gpufleet.model.cluster import version_tuple

# Other charts have an `operator`, a `driver` or an `nfd` too, so those alone prove little.
_GPU_SECTIONS = {*POLICY_FIELDS, "clusterPolicy"} - {"operator", "psp"}
_OTHER_CHARTS = {"sriovNetworkOperator", "ofedDriver", "image", "replicaCount", "runtimeClassName"}
_POLICY_PART_OF_OPERATOR = sorted(POLICY_FIELDS["operator"] - {"annotations", "labels"})
# Where the chart's defaults are not the CRD's (NVIDIA/gpu-operator deployments/gpu-operator).
_CHART_DEFAULTS = {
    "mig": {"strategy": "single"},
    "dcgm": {"enabled": False},
    "driver": {"upgradePolicy": {"autoUpgrade": True}},
    "daemonsets": {
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]
    },
}


class GpuPolicy(Struct):
    dumped: Dumped | None = None
    # Its known fields, without credentials, and with `enabled` spelled out.
    spec: Data = {}
    # Whether it was made from Helm values, which leave out what the chart fills in.
    from_values: bool = False
    # The operator's version, where the input tells it.
    version: str = ""

    def runs(self, section: str) -> bool:
        return flag(self.spec, section, "enabled", default=section in ON_UNLESS_SET)


def is_older(version: str, stack: Stack) -> bool:
    match = re.match(r"v?([0-9]{1,4}\.[0-9]{1,4})\b", version)
    return bool(match and version_tuple(match[1]) < version_tuple(operator_line(stack)))


def chart_values(value: Any) -> Data | None:
    # An umbrella chart nests its dependency's values under that chart's name.
    values = dig_map(value, "gpu-operator") or dig_map(value)
    if values.keys() & {"kind", "apiVersion", *_OTHER_CHARTS}:
        return None
    return values if any(dig_map(values, key) for key in _GPU_SECTIONS) else None


def read_policy(site: Site, draft: Draft) -> None:
    """Takes the policy's part out of the release's values."""
    release = draft.releases.get(OPERATOR.key)
    made = _from_values(site, release) if release else None
    # The operator serves the oldest, and marks the others.
    policies = sorted(
        site.of("ClusterPolicy"),
        key=lambda dumped: (
            text(dumped.obj, "status", "state") == "ignored",
            text(dumped.obj, "metadata", "creationTimestamp") or "~",
        ),
    )
    for extra in policies[1:]:
        site.leave(extra, "the operator serves only one ClusterPolicy.")
    dumped = policies[0] if policies else made
    if policies and made and "helm.sh/chart" not in labels_of(policies[0]):
        site.notes.leave(
            f"The policy in the values at {where(made.place)}: the ClusterPolicy object wins."
        )
    if dumped is None:
        draft.remember(GpuPolicy())
        return
    site.use(dumped)
    # The GPU Operator does nothing without NFD's labels.
    draft.running |= {OPERATOR.key, nfd.OPERATOR.key}
    spec = _known_fields(site, without_nulls(site.spec_of(dumped)))
    for section in (*ON_UNLESS_SET, "nodeStatusExporter"):
        put(spec, (section, "enabled"), GpuPolicy(spec=spec).runs(section))
    if not flag(spec, "sandboxWorkloads", "enabled"):
        spec = {k: v for k, v in spec.items() if k not in SANDBOX_SECTIONS}
    charted = re.fullmatch(r"gpu-operator-(v?[0-9].*)", labels_of(dumped).get("helm.sh/chart", ""))
    stated = text(release.values, "operator", "version") or release.version if release else ""
    version = charted[1] if charted else stated or text(spec, "validator", "version")
    draft.remember(GpuPolicy(dumped, spec, dumped is made, version))


def _known_fields(site: Site, spec: Data) -> Data:
    known: Data = {}
    unknown = []
    for section, fields in spec.items():
        if section not in POLICY_FIELDS or not isinstance(fields, dict):
            unknown.append(section)
            continue
        known[section] = {k: v for k, v in fields.items() if k in POLICY_FIELDS[section]}
        unknown += [f"{section}.{key}" for key in fields if key not in known[section]]
    if unknown:
        site.notes.leave(f"Not fields of a ClusterPolicy: {listing(unknown, 12)}.")
    return known


def _from_values(site: Site, release: HelmInstall) -> Dumped | None:
    """As the chart's templates clusterpolicy.yaml, nvidiadriver.yaml and *_config.yaml do."""
    values = release.values
    own = {key: values.pop(key) for key in POLICY_FIELDS if key in values and key != "operator"}
    for key in (*_POLICY_PART_OF_OPERATOR, "defaultGPUMode"):
        if (value := take(values, "operator", key)) is not None:
            put(own, ("operator", key), value)
    deploys = flag(values.pop("clusterPolicy", None), "deployCR", default=True)
    spec = merge_patch(_CHART_DEFAULTS, own)
    for section in ("devicePlugin", "migManager", "dcgmExporter"):
        config = dig_map(spec, section, "config")
        creates, data = flag(config.pop("create", None)), config.pop("data", None)
        name = text(config, "name")
        if data and not (creates and name):
            site.notes.leave(f"{section}.config.data: the chart needs `create` and `name` with it.")
        elif data and section == "dcgmExporter":
            # The chart goes on making this one.
            put(values, (section, "config"), {"create": True, **config, "data": data})
        elif data and not site.named("ConfigMap", name):
            made = make("v1", "ConfigMap", name, release.namespace, data=data)
            site.add(Dumped(made, release.place))
    if not deploys:
        if ignored := [".".join(path) for path, _ in leaves(own) if path]:
            site.notes.leave(f"Values without effect under deployCR: false: {listing(ignored)}.")
        return None
    if deletion := take(spec, "driver", "upgradePolicy", "gpuPodDeletion"):
        put(spec, ("driver", "upgradePolicy", "podDeletion"), deletion)
    per_node = take(spec, "driver", "nvidiaDriverCRD")
    if flag(per_node, "enabled"):
        if flag(per_node, "deployDefaultCR", default=True) and not site.of("NVIDIADriver"):
            site.add(Dumped(_default_driver(spec), release.place))
        put(spec, ("driver", "useNvidiaDriverCRD"), True)
    policy = make("nvidia.com/v1", "ClusterPolicy", "cluster-policy", spec=spec)
    return Dumped(policy, release.place)


def _default_driver(policy: Data) -> Data:
    spec = {"default": True, **dig_map(policy, "driver")}
    spec.pop("enabled", None)
    if packages := take(spec, "repoConfig", "configMapName"):
        spec["repoConfig"] = {"name": packages}
    spec["tolerations"] = dig(policy, "daemonsets", "tolerations")
    return make("nvidia.com/v1alpha1", "NVIDIADriver", "default", spec=spec)
