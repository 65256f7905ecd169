"""The keys for the driver, the toolkit, the proxy and pull secrets."""

import re

from gpufleet.catalog.distributions import DISTRIBUTIONS, node_image
from gpufleet.catalog.stacks import stacks
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing import values
from gpufleet.extension.importing.draft import Counterpart, Draft, non_empty
from gpufleet.extension.importing.nodes import Machine, select_nodes
from gpufleet.extension.importing.site import Site
from gpufleet.extension.importing.values import Data, flag, number, text_map, texts
from gpufleet.features.gpu.build.drivers import PARAMETERS_MAP
from gpufleet.features.gpu.build.policy import ISOLATION
from gpufleet.features.gpu.importing.patches import STEADY
from gpufleet.features.gpu.importing.policy import GpuPolicy
from gpufleet.findings import listing
from gpufleet.kube.objects import dig_map, put, text
from gpufleet.model.pools import DRIVER_LABEL

PROXY_KEYS = {"http": "HTTP_PROXY", "https": "HTTPS_PROXY", "noProxy": "NO_PROXY"}
_MODULES = ("nvidia", "nvidia-uvm", "nvidia-modeset", "nvidia-peermem")
# What a pool must spell out to be rid of a setting of the cluster's driver.
_UNSET: Data = {"kernelModule": "auto", "precompiled": False, "peermem": False, "gdrcopy": False}
_UPGRADE_UNSET: Data = {"auto": True, "maxParallel": 1, "drain": False}


def select_driver_nodes(site: Site, draft: Draft) -> None:
    policy = draft.recall(GpuPolicy)
    if policy.dumped and not flag(policy.spec, "driver", "useNvidiaDriverCRD"):
        return
    draft.selections += [
        select_nodes(dumped, draft.machines, selector)
        for dumped in site.of("NVIDIADriver")
        if (selector := text_map(dumped.obj, "spec", "nodeSelector")) and not _canary_name(dumped)
    ]


def _canary_name(dumped: Dumped) -> str:
    selected = text(dumped.obj, "spec", "nodeSelector", DRIVER_LABEL)
    return selected if selected.startswith("canary-") else ""


def _add_canaries(site: Site, draft: Draft) -> None:
    for dumped in filter(_canary_name, site.of("NVIDIADriver")):
        for pool in draft.pools:
            if nodes := [m.name for m in pool.machines if m.canary == _canary_name(dumped)]:
                site.use(dumped)
                draft.counterparts.append(Counterpart(dumped, f"canary-{pool.name}"))
                canary = {
                    "nodes": values.range_list(nodes),
                    "version": text(dumped.obj, "spec", "version"),
                }
                put(pool.spec, ("driver", "canary"), canary)


def describe_operands(site: Site, draft: Draft) -> None:
    policy, pools = draft.recall(GpuPolicy), draft.pools
    own = dig_map(policy.spec, "driver")
    machines = [machine for pool in pools for machine in pool.machines]
    is_per_pool = flag(own, "useNvidiaDriverCRD") or not policy.dumped
    if is_per_pool and (site.of("NVIDIADriver") or (policy.dumped and policy.runs("driver"))):
        driver = _per_pool(site, draft)
    elif policy.dumped is None:
        driver = _from_nodes(site, draft, machines)
    elif not policy.runs("driver"):
        driver = {"preinstalled": True}
    else:
        with_sidecar = {**own, "gdrcopy": policy.spec.get("gdrcopy")}
        driver = _settings(site, draft, with_sidecar, PARAMETERS_MAP, auto=False)
        if not text(own, "version") and not draft.is_openshift:
            driver = _running_version(site, draft, machines) | driver
    if not driver.keys() & {"version", "preinstalled"}:
        samples = [pool.machines[0] for pool in pools if "driver" not in pool.spec]
        driver = _for_old_cards(site, draft, samples) | driver
    if flag(own, "rdma", "enabled") and flag(own, "rdma", "useHostMofed") and driver.get("peermem"):
        put(draft.spec, ("nicDriver", "preinstalled"), True)
    if draft.stack.defaults.per_pool_drivers and not driver.get("preinstalled"):
        driver.setdefault("perPool", False)
    toolkit = _toolkit(site, policy)
    has_both = driver.get("preinstalled") and policy.dumped and policy.runs("toolkit")
    if has_both and DISTRIBUTIONS[draft.spec.get("distribution", "generic")].host_runtime:
        toolkit["preinstalled"] = False
    draft.spec |= non_empty({"driver": driver, "toolkit": toolkit})
    if not driver.get("preinstalled"):
        draft.spec |= non_empty({"proxy": _proxy(own)})
    if secrets := texts(policy.spec, "devicePlugin", "imagePullSecrets"):
        draft.spec["pullSecrets"] = secrets
    if values.environment(dig_map(policy.spec, "migManager")).get("WITH_REBOOT") == "true":
        for pool in pools:
            if "mig" in pool.spec:
                pool.spec["migReboot"] = True


def _toolkit(site: Site, policy: GpuPolicy) -> Data:
    if policy.dumped is None:
        site.notes.ask(
            "The input holds no ClusterPolicy or Helm values, so the GPU Operator gets gpufleet's "
            "defaults. If it is installed, import again with `kubectl get clusterpolicy -o yaml`."
        )
        return {}
    if not policy.runs("toolkit"):
        return {"preinstalled": True}
    is_isolated = values.environment(dig_map(policy.spec, "toolkit")).get(ISOLATION) == "false"
    return {} if is_isolated else {"isolation": False}


def _proxy(holder: Data) -> Data:
    variables = {name.upper(): value for name, value in values.environment(holder).items()}
    proxy = non_empty({key: variables.get(name) for key, name in PROXY_KEYS.items()})
    return proxy | non_empty({"caConfigMap": text(holder, "certConfig", "name")}) if proxy else {}


def _from_nodes(site: Site, draft: Draft, machines: list[Machine]) -> Data:
    system = draft.spec.get("nodeOS")
    has_several = any("nodeOS" in pool for pool in draft.spec["pools"].values())
    if node_image(system) and not has_several:
        return {"preinstalled": True}
    if has_several:
        why = "one ClusterPolicy cannot serve several OSes"
    elif any(m.labels.get("nvidia.com/gpu.deploy.driver") == "pre-installed" for m in machines):
        why = "the nodes are labelled so"
    elif system and system not in draft.stack.driver_os:
        why = f"NVIDIA builds no driver image for {system}"
    else:
        return _running_version(site, draft, machines)
    site.notes.guess(f"The driver is preinstalled: {why}.")
    return {"preinstalled": True}


def _running_version(site: Site, draft: Draft, machines: list[Machine]) -> Data:
    def version(labels: dict[str, str]) -> str:
        parts = (labels.get(f"nvidia.com/cuda.driver.{p}") for p in ("major", "minor", "rev"))
        return labels.get("nvidia.com/cuda.driver-version.full") or ".".join(filter(None, parts))

    versions = [version(machine.labels) for machine in machines]
    usual = values.commonest(versions)
    if len(running := sorted(set(filter(None, versions)))) > 1:
        site.notes.guess(f"The nodes run drivers {listing(running)}; all will get {usual}.")
    if not usual or usual == draft.stack.image_parts("driver")["version"]:
        return {}
    draft.comments["driver", "version"] = "what the nodes run now"
    return {"version": usual}


def _for_old_cards(site: Site, draft: Draft, machines: list[Machine]) -> Data:
    """Where the site follows its operator's driver, the stack's may be too new for a card."""
    versions = [stack.image_parts("driver")["version"] for stack in stacks().values()]
    usual = draft.stack.image_parts("driver")["version"]
    for machine in machines:
        last = machine.card[1].newest_driver
        if last and usual[:3] > last:
            older = max((version for version in versions if version[:3] <= last), default=last)
            site.notes.guess(f"The driver's version: {usual} does not run the {machine.card[0]}.")
            return _running_version(site, draft, machines) or {"version": older}
    return {}


def _per_pool(site: Site, draft: Draft) -> Data:
    selections = [each for each in draft.selections if each.dumped.obj["kind"] == "NVIDIADriver"]
    base: Data = {}
    selecting = [
        *(each.dumped for each in selections),
        *filter(_canary_name, site.of("NVIDIADriver")),
    ]
    if default := next((d for d in site.of("NVIDIADriver") if d not in selecting), None):
        site.use(default)
        draft.counterparts.append(Counterpart(default, "default"))
        base = _settings(site, draft, site.spec_of(default), PARAMETERS_MAP, auto=True)
    elif not selections:
        site.notes.ask(
            "The ClusterPolicy leaves drivers to NVIDIADriver objects. Import again with "
            "`kubectl get nvidiadrivers -o yaml`."
        )
    for each in selections:
        members = [p for p in draft.pools if p.is_in(each) and "driver" not in p.spec]
        if not members:
            site.leave(each.dumped, "it selects no GPU node of the input.")
            continue
        site.use(each.dumped)
        spec, ours = site.spec_of(each.dumped), f"pool-{members[0].name}"
        draft.counterparts.append(Counterpart(each.dumped, ours))
        own = _settings(site, draft, spec, f"kmod-{ours}", auto=True, pin="version" in base)
        for pool in members:
            pool.spec["driver"] = _over(base, own)
    _add_canaries(site, draft)
    return base | {"perPool": True}


def _over(base: Data, own: Data) -> Data:
    def differing(base: Data, own: Data, unset: Data) -> Data:
        return {k: v for k, v in (unset | own).items() if v != (unset | base).get(k)}

    upgrade = differing(base.get("upgrade", {}), own.get("upgrade", {}), _UPGRADE_UNSET)
    rest = differing(base, {k: v for k, v in own.items() if k != "upgrade"}, _UNSET)
    return rest | non_empty({"upgrade": upgrade})


def _settings(
    site: Site, draft: Draft, own: Data, map_name: str, *, auto: bool, pin: bool = False
) -> Data:
    """`own` is an NVIDIADriver's spec, or the ClusterPolicy's `driver`. `auto` is its default."""
    usual = draft.stack.image_parts("driver")
    version = text(own, "version")
    module = text(own, "kernelModuleType").replace("auto", "")
    # Under OLM a version is a pin even where it is the stack's.
    is_pinned = pin or draft.is_openshift or version != usual["version"]
    settings = {
        "version": is_pinned and version,
        "image": own_image(own, usual),
        "kernelModule": module or (flag(own, "useOpenKernelModules") and "open"),
        "precompiled": flag(own, "usePrecompiled"),
        "peermem": flag(own, "rdma", "enabled"),
        "gdrcopy": flag(own, "gdrcopy", "enabled"),
        "parameters": _parameters(site, draft, text(own, "kernelModuleConfig", "name"), map_name),
        "upgrade": upgrade_settings(own, auto=auto, drains=False, unset=_UPGRADE_UNSET),
    }
    return non_empty(settings)


def own_image(own: Data, usual: dict[str, str]) -> str:
    """The image without its tag, where it is not the stack's."""
    repository, name = (text(own, key) or usual[key] for key in ("repository", "image"))
    is_usual = (repository, name) == (usual["repository"], usual["image"])
    return "" if is_usual or ":" in name or not text(own, "repository") else f"{repository}/{name}"


def upgrade_settings(own: Data, *, auto: bool, drains: bool, unset: Data) -> Data:
    policy = dig_map(own, "upgradePolicy")
    drain = flag(policy, "drain", "enable", default=drains and "drain" in policy)
    found = {
        "auto": flag(policy, "autoUpgrade", default=auto),
        "maxParallel": number(policy, "maxParallelUpgrades") or 1,
        "drain": "force" if drain and flag(policy, "drain", "force") else drain,
    }
    return {key: value for key, value in found.items() if value != unset[key]}


def _parameters(site: Site, draft: Draft, name: str, ours: str) -> dict[str, str]:
    found = site.named("ConfigMap", name)
    # Our pools inherit parameters, and each has a map of its own. The site's need do neither.
    if found is None or len(site.of("NVIDIADriver")) > 1:
        return {}
    parameters = {}
    for file, content in text_map(found.obj, "data").items():
        module = file.removesuffix(".conf")
        for line in content.split("\n"):
            match = re.fullmatch(r"(\w+)=(\S+)", line.strip())
            if match and module in _MODULES:
                parameters[match[1] if module == "nvidia" else f"{module}.{match[1]}"] = match[2]
            elif line.strip():
                # The map stays the site's own, and a patch names it.
                return {}
    site.use(found)
    draft.counterparts.append(Counterpart(found, ours, STEADY))
    return dig_map(site.safe(parameters, f"ConfigMap {name}"))
