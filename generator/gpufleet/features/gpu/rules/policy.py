"""A patched ClusterPolicy, NVIDIADriver or NFD against what the GPU Operator needs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from gpufleet.extension.inspection import blame, edited, is_on, texts, variables
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, declare
from gpufleet.features.gpu.build import configs as gpu_configs
from gpufleet.findings import listing
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps
from gpufleet.model.cluster import Cluster
from gpufleet.model.pools import MIG_LABEL, PLUGIN_LABEL
from gpufleet.platforms.kubernetes.rules.safeguards import Flaw, pci_label_flaw, unreached_pool
from gpufleet.spec.nodes import InvalidInput, to_data
from gpufleet.spec.reader import parse

_CONTROLS = "NVIDIA/gpu-operator controllers/object_controls.go"
_REQUIRED = (
    *("operator", "daemonsets", "driver", "toolkit", "devicePlugin", "dcgm", "dcgmExporter"),
    *("gfd", "nodeStatusExporter"),
)
_ON_BY_DEFAULT = ("driver", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "migManager")
_OFF_BY_DEFAULT = ("nodeStatusExporter", "gds", "gdrcopy")
_SANDBOXED = ("vfioManager", "sandboxDevicePlugin", "vgpuManager", "vgpuDeviceManager")

STRATEGY_OVERRIDDEN = declare(
    "mig-strategy-overridden",
    "error",
    reason="`mig.strategy` in the ClusterPolicy overrides every pool's own. `mixed` stops MPS, and "
    "any change renames a MIG pool's resources.",
    fix="Remove it, and set `migStrategy` on the pools.",
    source=_CONTROLS,
)
INJECTION_OVERRIDDEN = declare(
    "gpu-injection-overridden",
    "error",
    reason="The operator injects GPUs through CDI. These variables, from older recipes for "
    "isolation, override that and leave pods without their GPU.",
    fix="Remove the variable. `toolkit.isolation` is on already.",
    source="NVIDIA/nvidia-container-toolkit internal/modifier/cdi.go",
)
NO_IMAGE = declare(
    "operand-without-image",
    "error",
    reason="An operand's image is `repository`, `image` and `version` together, or a whole "
    "reference in `image`. Under Helm there is no default, and under OLM none for GDS.",
    fix="Give all three fields.",
    source="NVIDIA/gpu-operator internal/image/image.go",
)
BROKEN_POLICY = declare(
    "gpu-policy-broken",
    "error",
    reason="With this change the GPU Operator deploys no driver, misses a pool's nodes, cannot "
    "find a pool's config, or leaves a node cordoned in an upgrade.",
    fix="Take this out of the patch.",
    source=_CONTROLS,
)
HIDDEN_FROM_CAPACITY = declare(
    "patch-changes-capacity",
    "warning",
    reason="Rules and capacity take what nodes advertise from the spec, not from a patched config.",
    fix="Say it with the pool's `sharing`, `mig` or `fabrics` instead.",
    source="gpufleet's spec format",
)


def _policies(outcome: Outcome, *kinds: str) -> Iterator[tuple[Object, dict[str, Any]]]:
    """A carried one counts only where gpufleet makes none; otherwise it is reported as a second."""
    for obj in edited(outcome, *kinds or ["ClusterPolicy"]):
        is_second = outcome.built.origin(obj).place and outcome.cluster.configures("gpu")
        if obj["apiVersion"].startswith("nvidia.com/") and not is_second:
            yield obj, dig_map(obj, "spec")


def _read(text: object) -> dict[str, Any]:
    """YAML that a patch put into a string."""
    try:
        documents, _ = parse(str(text), "")
    except InvalidInput:
        return {}
    return dig_map(to_data(documents[0])) if documents else {}


@checks_outcome(STRATEGY_OVERRIDDEN)
def pools_keep_their_strategies(outcome: Outcome) -> Iterator[Problem]:
    for obj, spec in _policies(outcome):
        variable = variables(spec.get("devicePlugin")).get("MIG_STRATEGY")
        strategy = variable or dig(spec, "mig", "strategy")
        broken = [
            pool.name
            for pool in outcome.cluster.pools.values()
            if (pool.has_mig and strategy != pool.mig_strategy)
            or (pool.uses_mps and strategy == "mixed")
        ]
        if strategy and broken:
            message = f"the cluster-wide MIG strategy {strategy} breaks pool {listing(broken)}"
            yield blame(outcome, obj, str(strategy), message)


@checks_outcome(INJECTION_OVERRIDDEN)
def cdi_injects_the_gpus(outcome: Outcome) -> Iterator[Problem]:
    for obj, spec in _policies(outcome):
        found = {
            "DEVICE_LIST_STRATEGY": variables(spec.get("devicePlugin")),
            "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS": variables(spec.get("toolkit")),
        }
        names = [name for name, env in found.items() if env.get(name, "false") != "false"]
        if names and is_on(spec, "cdi", "enabled", default=True):
            yield blame(outcome, obj, names[0], f"{describe(obj)} sets {listing(names)}")


def _operands(spec: dict[str, Any]) -> Iterator[str]:
    """Those that the operator deploys from this policy."""
    has_driver = is_on(spec, "driver", "enabled", default=True)
    has_driver &= not is_on(spec, "driver", "useNvidiaDriverCRD")
    sandboxed = _SANDBOXED if is_on(spec, "sandboxWorkloads", "enabled") else ()
    for key in (*_ON_BY_DEFAULT, *_OFF_BY_DEFAULT, *sandboxed):
        is_in_drivers_pod = key in ("driver", "gds", "gdrcopy")
        is_enabled = is_on(spec, key, "enabled", default=key in _ON_BY_DEFAULT)
        is_missing = key in _REQUIRED and key not in spec
        if is_enabled and not is_missing and (has_driver or not is_in_drivers_pod):
            yield key


@checks_outcome(NO_IMAGE)
def operands_have_images(outcome: Outcome) -> Iterator[Problem]:
    for obj, spec in _policies(outcome):
        for key in _operands(spec):
            given = {part for part in ("repository", "image", "version") if dig(spec, key, part)}
            has_default = outcome.cluster.is_openshift and key != "gds"
            if len(given) < 3 and given != {"image"} and (given or not has_default):
                missing = sorted({"repository", "image", "version"} - given)
                yield blame(outcome, obj, key, f"the operand {key} has no {listing(missing)}")


def _driver_flaws(driver: dict[str, Any], holder: dict[str, Any]) -> Iterator[Flaw]:
    upgrade = dig_map(driver, "upgradePolicy")
    for key in ("podDeletion", "drain") if is_on(upgrade, "autoUpgrade") else ():
        is_used = key == "podDeletion" or is_on(upgrade, key, "enable")
        if key not in upgrade or (is_used and not is_on(upgrade, key, "deleteEmptyDir")):
            yield key, f"needs `{key}` with deleteEmptyDir, or an upgrade leaves nodes cordoned"
    for key in ("gds", "gdrcopy"):
        if is_on(holder, key, "enabled") and is_on(driver, "usePrecompiled"):
            yield key, f"turns on {key}, which does not work with a precompiled driver"
    if is_on(holder, "gds", "enabled") and driver.get("kernelModuleType") == "proprietary":
        yield "gds", "turns on gds, which needs the open kernel module"


def _policy_flaws(cluster: Cluster, spec: dict[str, Any]) -> Iterator[Flaw]:
    pools = list(cluster.pools.values())
    if missing := [key for key in _REQUIRED if key not in spec]:
        yield missing[0], f"lacks {listing(missing)}, which its CRD requires"
        return
    yield from _driver_flaws(dig_map(spec, "driver"), spec)
    given = dig(spec, "daemonsets", "tolerations")
    if pool := unreached_pool(pools, given, *(() if given else ("nvidia.com/gpu",))):
        yield "tolerations", f"keeps the driver and the device plugin from tainted pool {pool}"
    are_on = (is_on(spec, key, "enabled", default=True) for key in ("cdi", "toolkit"))
    if is_on(spec, "cdi", "nriPluginEnabled") and not all(are_on):
        yield "nriPluginEnabled", "turns on the NRI plugin, which needs cdi and toolkit"
    if not cluster.configures("gpu"):
        return
    has_mig, shares = any(p.has_mig for p in pools), any(p.spec.sharing for p in pools)
    for key, is_needed in (("devicePlugin", has_mig or shares), ("migManager", has_mig)):
        if is_needed and not (
            is_on(spec, key, "enabled", default=True) and dig(spec, key, "config", "name")
        ):
            yield key, f"has no {key} with the pools' configs"


@checks_outcome(BROKEN_POLICY)
def policies_can_be_carried_out(outcome: Outcome) -> Iterator[Problem]:
    for obj, spec in _policies(outcome, "ClusterPolicy", "NVIDIADriver"):
        is_policy = obj["kind"] == "ClusterPolicy"
        flaws = _policy_flaws(outcome.cluster, spec) if is_policy else _driver_flaws(spec, spec)
        for word, flaw in flaws:
            yield blame(outcome, obj, word, f"{describe(obj)} {flaw}")


@checks_outcome(BROKEN_POLICY)
def operators_find_the_nodes(outcome: Outcome) -> Iterator[Problem]:
    for obj in edited(outcome, "NodeFeatureDiscovery"):
        config = _read(dig(obj, "spec", "workerConfig", "configData") or "")
        if flaw := pci_label_flaw(outcome.cluster, config):
            yield blame(outcome, obj, "configData", f"the worker config of {describe(obj)} {flaw}")
    for obj in edited(outcome, "OperatorGroup"):
        is_ours = outcome.built.origin(obj).place is None
        if is_ours and not texts(dig(obj, "spec", "targetNamespaces")):
            message = f"{describe(obj)} has no targetNamespaces, which its operator needs"
            yield blame(outcome, obj, "targetNamespaces", message)


def _config_maps(outcome: Outcome) -> Iterator[tuple[Object, Object, dict[str, Any], str]]:
    """Once either is edited, each map that the policy names, with its configs and their label."""
    cluster = outcome.cluster
    if not (edited(outcome, "ConfigMap", "ClusterPolicy") and cluster.configures("gpu")):
        return
    maps = {obj["metadata"]["name"]: obj for obj in outcome.built.objects("ConfigMap")}
    for policy in islice(outcome.built.objects("ClusterPolicy"), 1):
        if obj := maps.get(str(dig(policy, "spec", "devicePlugin", "config", "name"))):
            configs = {key: _read(text) for key, text in dig_map(obj, "data").items()}
            yield obj, policy, configs, PLUGIN_LABEL
        if obj := maps.get(str(dig(policy, "spec", "migManager", "config", "name"))):
            yield (
                obj,
                policy,
                dig_map(_read(dig(obj, "data", "config.yaml")), "mig-configs"),
                MIG_LABEL,
            )


def _plugin_flaw(config: dict[str, Any]) -> str | None:
    if config.get("version", "v1") != "v1" or not config:
        return "is not a config of version v1"
    if dig(config, "flags", "migStrategy") not in (None, "none", "single", "mixed"):
        return "has an unknown migStrategy"
    if dig(config, "sharing", "mps") and dig(config, "flags", "migStrategy") == "mixed":
        return "has MPS under the mixed strategy"
    for mode in dig_map(config, "sharing").values():
        replicas = [
            each.get("name") and each.get("replicas") for each in dig_maps(mode, "resources")
        ]
        if not replicas or not all(isinstance(n, int) and n > 1 for n in replicas):
            return "needs a name and at least 2 replicas for each shared resource"
    return None


def _config_flaws(
    cluster: Cluster, policy: Object, configs: dict[str, Any], label: str
) -> Iterator[Flaw]:
    keys = [pool.labels.get(label) for pool in cluster.pools.values()]
    if label == PLUGIN_LABEL:
        keys.append(str(dig(policy, "spec", "devicePlugin", "config", "default") or ""))
    for key in filter(None, dict.fromkeys(keys)):
        if key not in configs:
            yield key, f"has no config {key}, which {label} names"
        elif label == PLUGIN_LABEL and (flaw := _plugin_flaw(configs[key])):
            yield key, f"stops the device plugin: {key} {flaw}"


@checks_outcome(BROKEN_POLICY)
def labels_name_working_configs(outcome: Outcome) -> Iterator[Problem]:
    for obj, policy, configs, label in _config_maps(outcome):
        for word, flaw in _config_flaws(outcome.cluster, policy, configs, label):
            culprit = obj if obj in outcome.edited else policy
            yield blame(outcome, culprit, word, f"{describe(obj)} {flaw}")


def _advertised(config: Any) -> object:
    """The parts of a device-plugin config that decide what a node advertises."""
    shares = {
        mode: (
            is_on(of, "renameByDefault"),
            [(e.get("name"), e.get("replicas")) for e in dig_maps(of, "resources")],
        )
        for mode, of in dig_map(config, "sharing").items()
    }
    return shares, dig(config, "flags", "migStrategy") == "mixed"


@checks_outcome(HIDDEN_FROM_CAPACITY)
def configs_match_the_spec(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    for obj, policy, configs, label in _config_maps(outcome):
        if any(_config_flaws(cluster, policy, configs, label)):
            continue
        for pool in cluster.pools.values():
            config = configs.get(pool.labels.get(label, ""))
            if label == MIG_LABEL:
                differs = pool.has_mig and config != gpu_configs.mig_config(pool)
            else:
                differs = _advertised(config) != _advertised(gpu_configs.plugin_config(pool))
            if config is not None and differs:
                message = (
                    f"{describe(obj)} gives pool {pool.name} another config than its spec does"
                )
                yield blame(outcome, obj, pool.config_name, message)._replace(about=pool.path)
