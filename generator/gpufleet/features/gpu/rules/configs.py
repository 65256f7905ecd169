"""The ConfigMaps that hold the pools' MIG and device-plugin configs."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from gpufleet.extension import shared_rules
from gpufleet.extension.building import mig_config
from gpufleet.extension.inspection import REFERENCES, Name, Reference, blame, edited, is_on
from gpufleet.extension.object_checks import final_name_too_long, read_yaml
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error
from gpufleet.features.gpu.build.configs import UNLABELLED, plugin_config
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, identity
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import MIG_DISABLED, MIG_LABEL, PLUGIN_LABEL

# NVIDIA/gpu-operator controllers/object_controls.go, MetricsConfigFileName.
_METRICS_KEY = "dcgm-metrics.csv"

CONFIG_TAKEN = error(
    "config-name-taken",
    reason="A key of the MIG and device-plugin maps holds one config.",
    fix="Give the pool another `configName`.",
    source="NVIDIA/k8s-device-plugin cmd/config-manager/main.go",
    ignorable=False,
)


@checks_model(CONFIG_TAKEN)
def config_names_are_free(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[str, Pool] = {}
    for pool in cluster.pools.values():
        name, path = pool.config_name, (*pool.path, "configName")
        other = owners.setdefault(name, pool)
        if name == UNLABELLED or (name == MIG_DISABLED and pool.has_mig):
            yield Problem(path, f"the config name {name} is reserved")
        elif other is not pool and not _can_share_a_config(pool, other):
            yield Problem(path, f"pools {other.name} and {pool.name} differ, but both use {name}")


def _can_share_a_config(pool: Pool, other: Pool) -> bool:
    return plugin_config(pool) == plugin_config(other) and mig_config(pool) == mig_config(other)


def _config_maps(outcome: Outcome) -> Iterator[tuple[Object, Object, dict[str, Any], str]]:
    """Once either is edited, each map that the policy names, with its configs and their label."""
    cluster = outcome.cluster
    if not (edited(outcome, "ConfigMap", "ClusterPolicy") and cluster.configures("gpu")):
        return
    maps = {obj["metadata"]["name"]: obj for obj in outcome.built.objects("ConfigMap")}
    for policy in islice(outcome.built.objects("ClusterPolicy"), 1):
        if obj := maps.get(str(dig(policy, "spec", "devicePlugin", "config", "name"))):
            configs = {key: read_yaml(text) for key, text in dig_map(obj, "data").items()}
            yield obj, policy, configs, PLUGIN_LABEL
        if obj := maps.get(str(dig(policy, "spec", "migManager", "config", "name"))):
            configs = dig_map(read_yaml(dig(obj, "data", "config.yaml")), "mig-configs")
            yield obj, policy, configs, MIG_LABEL


def _plugin_flaw(config: dict[str, Any]) -> str | None:
    if config.get("version", "v1") != "v1" or not config:
        return "is not a config of version v1"
    if dig(config, "flags", "migStrategy") not in (None, "none", "single", "mixed"):
        return "has an unknown migStrategy"
    if dig(config, "sharing", "mps") and dig(config, "flags", "migStrategy") == "mixed":
        return "has MPS under the mixed strategy"
    for mode in dig_map(config, "sharing").values():
        replicas = [r.get("name") and r.get("replicas") for r in dig_maps(mode, "resources")]
        if not replicas or not all(isinstance(n, int) and n > 1 for n in replicas):
            return "needs a name and at least 2 replicas for each shared resource"
    return None


def _config_flaws(
    cluster: Cluster, policy: Object, configs: dict[str, Any], label: str
) -> Iterator[tuple[str, str]]:
    keys = [pool.labels.get(label) for pool in cluster.pools.values()]
    if label == PLUGIN_LABEL:
        keys.append(str(dig(policy, "spec", "devicePlugin", "config", "default") or ""))
    for key in filter(None, dict.fromkeys(keys)):
        if key not in configs:
            yield key, f"has no config {key}, which {label} names"
        elif label == PLUGIN_LABEL and (flaw := _plugin_flaw(configs[key])):
            yield key, f"stops the device plugin: {key} {flaw}"


@checks_outcome(shared_rules.BROKEN_GPU_POLICY)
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


@checks_outcome(shared_rules.HIDDEN_FROM_CAPACITY)
def configs_match_the_spec(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    for obj, policy, configs, label in _config_maps(outcome):
        if any(_config_flaws(cluster, policy, configs, label)):
            continue
        for pool in cluster.pools.values():
            config = configs.get(pool.labels.get(label, ""))
            if label == MIG_LABEL:
                differs = pool.has_mig and config != mig_config(pool)
            else:
                differs = _advertised(config) != _advertised(plugin_config(pool))
            if config is not None and differs:
                flaw = f"gives pool {pool.name} another config than its spec does"
                problem = blame(outcome, obj, pool.config_name, f"{describe(obj)} {flaw}")
                yield problem._replace(about=pool.path)


@checks_outcome(shared_rules.BROKEN_GPU_POLICY)
def metrics_are_under_their_key(outcome: Outcome) -> Iterator[Problem]:
    home = outcome.cluster.operators["gpu"].namespace
    for policy in edited(outcome, "ClusterPolicy"):
        name = dig(policy, "spec", "dcgmExporter", "config", "name")
        for obj in edited(outcome, "ConfigMap"):
            if identity(obj)[2:] == (home, name) and _METRICS_KEY not in dig_map(obj, "data"):
                message = f"{describe(obj)} has no key {_METRICS_KEY}, so no exporter starts"
                yield blame(outcome, obj, "data", message, f"Call its key {_METRICS_KEY}.")


@REFERENCES.append
def config_maps_exist(outcome: Outcome, provided: set[Name]) -> Iterator[Reference]:
    home = outcome.cluster.operators["gpu"].namespace
    for obj in outcome.built.objects():
        spec = dig_map(obj, "spec") if obj["apiVersion"].startswith("nvidia.com/") else {}
        for key in ("devicePlugin", "migManager", "dcgmExporter"):
            name = dig(spec, key, "config", "name")
            if name and name != "default-mig-parted-config":
                rule = None if key == "dcgmExporter" else shared_rules.DANGLING
                yield Reference(obj, Name("ConfigMap", home, str(name)), rule)
        if name := dig(spec.get("driver", spec), "kernelModuleConfig", "name"):
            yield Reference(obj, Name("ConfigMap", home, str(name)))


@checks_outcome(shared_rules.NAME_TOO_LONG)
def config_map_names_fit(outcome: Outcome) -> Iterator[Problem]:
    """The operator names a volume after each ConfigMap of its policies."""
    for obj in outcome.built.objects("ConfigMap"):
        if stem := (origin := outcome.built.origin(obj)).stem:
            pool = outcome.cluster.pools.get(stem.removeprefix("kmod-pool-"))
            yield from final_name_too_long(outcome, obj, pool.path if pool else origin.path)
