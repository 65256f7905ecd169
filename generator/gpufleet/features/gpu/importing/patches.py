"""Patches for what the site's GPU policies and configs say, and the spec has no key for."""

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.differences import Defaults, difference
from gpufleet.extension.importing.draft import Draft, non_empty
from gpufleet.extension.importing.site import Site
from gpufleet.extension.importing.values import Data, environment, flag, leaves, take
from gpufleet.extension.rules import Outcome
from gpufleet.features.gpu.build.configs import PLUGIN_MAP, plugin_config
from gpufleet.features.gpu.importing.configs import GpuConfigs, shares
from gpufleet.features.gpu.importing.policy import GpuPolicy, is_older
from gpufleet.features.gpu.importing.policy_fields import DEFAULTS
from gpufleet.findings import listing
from gpufleet.kube.merging import merge_patch, without_nulls
from gpufleet.kube.objects import copy, dig, dig_map, dig_maps, put, text
from gpufleet.yamltext import dump

# The spec's pools give these.
_DERIVED = (
    ("mig",),
    ("devicePlugin", "config"),
    ("migManager", "config"),
    ("driver", "useOpenKernelModules"),
    # The operator reads neither any more.
    ("operator", "defaultRuntime"),
    ("operator", "initContainer"),
)
# The first overrides each pool's strategy. The others leave pods without a GPU under CDI.
_STRATEGY = "MIG_STRATEGY"
_NOT_WITH_CDI = ("DEVICE_LIST_STRATEGY", "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS")
_CHART_LABELS = ("helm.sh/chart", "app.kubernetes.io/managed-by")
STEADY = "keeps the driver's pods as they are; remove it in a maintenance window"


def policy_patch(site: Site, draft: Draft, dumped: Dumped, ours: Data) -> Data:
    """The site's own settings. What only keeps the driver's pods as they are is a patch apart."""
    policy = draft.recall(GpuPolicy)
    theirs: Data = copy(policy.spec)
    if strategy := text(theirs, "mig", "strategy"):
        site.notes.leave(
            f"The cluster-wide MIG strategy, {strategy}: each pool has its own. A sync may leave "
            "`spec.mig` on the live ClusterPolicy, where it beats them; remove it afterwards."
        )
    for path in _DERIVED:
        take(theirs, *path)
    _drop_inert(theirs, ours)
    _drop_harmful_variables(site, theirs, uses_cdi=policy.runs("cdi"))
    upgrades = not draft.is_openshift and is_older(policy.version, draft.stack)
    if upgrades:
        _follow_stack(site, theirs)
    _keep_upgrades_finishing(site, dig_map(theirs, "driver"))
    if text(theirs, "daemonsets", "rollingUpdate", "maxUnavailable") == "1":
        take(theirs, "daemonsets", "rollingUpdate")
        site.notes.leave(
            "Upstream's default of updating operands on one node at a time: gpufleet takes 25%."
        )
    # Ours may hold more, such as the distribution's paths.
    own_toolkit = environment(dig_map(ours, "toolkit")).items()
    variables = dig_maps(theirs, "toolkit", "env")
    if all((text(each, "name"), text(each, "value")) in own_toolkit for each in variables):
        take(theirs, "toolkit", "env")
    for label in _CHART_LABELS:
        take(theirs, "daemonsets", "labels", label)
    # Others would restart the driver's pods, which before 26.7 evicts every GPU pod
    # (NVIDIA/gpu-operator controllers/object_controls.go, applyCommonDaemonsetConfig).
    tolerations = take(theirs, "daemonsets", "tolerations") or None
    runs_driver = policy.runs("driver") and not flag(theirs, "driver", "useNvidiaDriverCRD")
    if tolerations != dig(ours, "daemonsets", "tolerations"):
        if runs_driver and not upgrades:
            steady = {"spec": {"daemonsets": {"tolerations": tolerations}}}
            draft.add_patch("driver-pods", {"kind": "ClusterPolicy"}, {"merge": steady}, STEADY)
        else:
            site.notes.leave("The operands' tolerations: gpufleet's tolerate every taint.")
    return difference(theirs, ours, DEFAULTS, exact=False)


def _drop_inert(theirs: Data, ours: Data) -> None:
    """Of an operand that is off, or that NVIDIADrivers stand in for, little else counts."""
    for section, fields in theirs.items():
        is_off = not flag(fields, "enabled", default=flag(ours, section, "enabled", default=True))
        if is_off or flag(fields, "useNvidiaDriverCRD"):
            theirs[section] = {k: v for k, v in fields.items() if k in ("enabled", "rdma")}


def _drop_harmful_variables(site: Site, theirs: Data, *, uses_cdi: bool) -> None:
    harmful = (_STRATEGY, *(_NOT_WITH_CDI if uses_cdi else ()))
    for section in ("devicePlugin", "gfd", "toolkit"):
        variables = dig_maps(theirs, section, "env")
        if found := [text(each, "name") for each in variables if text(each, "name") in harmful]:
            theirs[section]["env"] = [each for each in variables if text(each, "name") not in found]
            site.notes.leave(
                f"{listing(found)} in {section}.env: pools set the MIG strategy, and CDI hands "
                "out the GPUs."
            )


def _follow_stack(site: Site, theirs: Data) -> None:
    """An older operator's operands would not run under the stack's."""
    pins = [path for path, _ in leaves(theirs) if path[-1:] in (("version",), ("image",))]
    pins = [path for path in pins if path[:2] != ("driver", path[-1])]
    for path in pins:
        holder = dig_map(theirs, *path[:-1])
        if text(holder, "repository").startswith("nvcr.io/"):
            del holder["repository"]
        del holder[path[-1]]
    if pins:
        site.notes.leave(
            "The older release's operand images. They follow the stack; the driver's version stays."
        )


def _keep_upgrades_finishing(site: Site, driver: Data) -> None:
    for step in ("podDeletion", "drain"):
        if take(driver, "upgradePolicy", step, "deleteEmptyDir") is False:
            site.notes.leave(
                "`deleteEmptyDir: false` in an upgrade policy: one pod with an emptyDir would "
                "stop every driver upgrade."
            )


def driver_patch(site: Site, draft: Draft, dumped: Dumped, ours: Data) -> Data:
    theirs = without_nulls(site.spec_of(dumped))
    for key in ("manager", "startupProbe", "default", "useOpenKernelModules"):
        theirs.setdefault(key, ours.get(key))
    # A map of kernel parameters that we build gets the site's name by a patch of its own.
    if "kernelModuleConfig" in ours:
        theirs["kernelModuleConfig"] = ours["kernelModuleConfig"]
    return driver_difference(site, without_nulls(theirs), ours, DEFAULTS)


def driver_difference(site: Site, theirs: Data, ours: Data, defaults: Defaults, *path: str) -> Data:
    """Exact, but for the upgrade policy at `path`. That reaches no pod, so ours may say more."""
    _keep_upgrades_finishing(site, dig_map(theirs, *path))
    wanted, own = (dig_map(dig_map(s, *path).pop("upgradePolicy", None)) for s in (theirs, ours))
    patch = difference(theirs, ours, defaults, exact=True)
    if found := difference(wanted, own, defaults, exact=False):
        put(patch, (*path, "upgradePolicy"), found)
    return patch


def patch_plugin_configs(site: Site, draft: Draft, outcome: Outcome) -> None:
    """Where a pool's config says more than `sharing` can."""
    configs, data = draft.recall(GpuConfigs), {}
    for drafted in draft.pools:
        pool, machine = outcome.cluster.pools[drafted.name], drafted.machines[0]
        gpus, config = machine.gpus, configs.plugin_config(machine)
        ours, wanted = plugin_config(pool), plugin_config(pool)
        listed = shares(config)[2]
        replicas = {
            offer.resource.removesuffix(".shared"): gpus.replicas.get(offer.key)
            for offer in pool.offers
        }
        for resource in dig(wanted, "sharing", "timeSlicing", "resources") or ():
            resource["replicas"] = replicas[resource["name"]] or resource["replicas"]
        if wanted != ours:
            site.notes.ask(
                f"Pool {pool.name} shares its profiles unequally, which `sharing` cannot say. "
                "A patch keeps that, but `capacity` counts "
                f"{drafted.spec['sharing']['replicas']} shares of each."
            )
        if listed and not gpus.replicas and any(key in listed for key in gpus.devices):
            site.notes.leave(
                f"Sharing in {configs.plugin_key(machine)}: pool {pool.name} does not advertise it."
            )
        rest = without_nulls({k: v for k, v in config.items() if k not in ("version", "sharing")})
        take(rest, "flags", "migStrategy")
        wanted = merge_patch(wanted, non_empty(rest))
        if wanted != ours:
            data[pool.config_name] = dump(wanted)
    if data:
        target = {"kind": "ConfigMap", "name": PLUGIN_MAP}
        why = "replaces what these pools' `sharing` and `migStrategy` give"
        draft.add_patch("plugin-config", target, {"merge": {"data": data}}, why)
