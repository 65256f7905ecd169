"""The site's device-plugin and mig-parted configs."""

from typing import Literal

from msgspec import Struct

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.nodes import Machine
from gpufleet.extension.importing.site import Site, name_of
from gpufleet.extension.importing.values import Data, environment, number
from gpufleet.features.gpu.importing.policy import GpuPolicy
from gpufleet.kube.objects import dig_map, dig_maps, text
from gpufleet.model.cluster import WHOLE
from gpufleet.model.pools import GPU_RESOURCE, PLUGIN_LABEL


class GpuConfigs(Struct):
    plugin: dict[str, Data] = {}
    # The key for nodes without a label.
    default: str = ""
    mig: dict[str, list[Data]] = {}
    # The cluster-wide strategy, which beats each config's own.
    strategy: str = ""
    maps: list[Dumped] = []

    def plugin_key(self, machine: Machine) -> str:
        return machine.labels.get(PLUGIN_LABEL) or self.default

    def plugin_config(self, machine: Machine) -> Data:
        return self.plugin.get(self.plugin_key(machine), {})


def read_configs(site: Site, draft: Draft) -> None:
    policy = draft.recall(GpuPolicy)
    configs = GpuConfigs(default=text(policy.spec, "devicePlugin", "config", "default"))
    by_env = environment(dig_map(policy.spec, "devicePlugin")).get("MIG_STRATEGY", "")
    configs.strategy = text(policy.spec, "mig", "strategy") or by_env
    if found := _config_map(site, policy, "devicePlugin", ("sharing:", "migStrategy", '"sharing"')):
        configs.maps.append(found)
        for key, source in dig_map(found.obj, "data").items():
            config = site.embedded(source, found.place, f"{key} of ConfigMap {name_of(found)}")
            configs.plugin[key] = site.safe(config, f"ConfigMap {name_of(found)}")
    if found := _config_map(site, policy, "migManager", ("mig-configs",)):
        configs.maps.append(found)
        for key, source in dig_map(found.obj, "data").items():
            file = site.embedded(source, found.place, f"{key} of ConfigMap {name_of(found)}")
            for name in dig_map(file, "mig-configs"):
                configs.mig[name] = dig_maps(file, "mig-configs", name)
    draft.remember(configs)


def _config_map(
    site: Site, policy: GpuPolicy, section: str, marks: tuple[str, ...]
) -> Dumped | None:
    """The map that the policy names. Where it names none, the first that looks like one."""
    name = text(policy.spec, section, "config", "name")
    found = site.named("ConfigMap", name)
    if name and not found and name != "default-mig-parted-config":
        site.notes.ask(
            f"The ClusterPolicy names ConfigMap {name}, which is not in the input. Import again "
            f"with `kubectl get configmap {name} -n NAMESPACE -o yaml`."
        )
    elif not name and (policy.dumped is None or section == "migManager"):
        alike = (
            dumped
            for dumped in site.of("ConfigMap")
            for value in dig_map(dumped.obj, "data").values()
            if "version" in text(value)
            and any(mark in text(value) for mark in marks)
            # The operator's own, and those that the MIG manager writes for each node.
            and (policy.dumped is None or name_of(dumped) == "default-mig-parted-config")
        )
        found = next(alike, None)
    if found:
        site.use(found)
    return found


def shares(config: Data) -> tuple[Literal["time-slicing", "mps"], Data, dict[str, int]]:
    """A plugin config's sharing mode, its settings, and the replicas by MIG profile or `gpu`."""
    is_mps = bool(dig_maps(config, "sharing", "mps", "resources"))
    settings = dig_map(config, "sharing", "mps" if is_mps else "timeSlicing")
    replicas = {}
    for resource in dig_maps(settings, "resources"):
        name = text(resource, "name").removeprefix("nvidia.com/")
        key = WHOLE if f"nvidia.com/{name}" == GPU_RESOURCE else name.removeprefix("mig-")
        if number(resource, "replicas") > 1:
            replicas[key.replace("gb.", "gb+", 1)] = number(resource, "replicas")
    return "mps" if is_mps else "time-slicing", settings, replicas
