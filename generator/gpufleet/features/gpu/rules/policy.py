"""A patched ClusterPolicy or NVIDIADriver against what the GPU Operator needs."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension import object_checks
from gpufleet.extension.building import proxy_env
from gpufleet.extension.inspection import blame, edited, is_on, variables
from gpufleet.extension.object_checks import SAFEGUARDS, Flaw, checks_edited, lost_variables
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error
from gpufleet.extension.shared_rules import BROKEN_GPU_POLICY, FORBIDDEN
from gpufleet.features.gpu.build import operands
from gpufleet.features.gpu.build.configs import is_broken_by
from gpufleet.features.gpu.build.operands import IN_DRIVER_POD, OFF_BY_DEFAULT, ON_BY_DEFAULT
from gpufleet.features.gpu.build.policy import has_mig, plugin_env, toolkit_env
from gpufleet.findings import listing
from gpufleet.kube.objects import Object, describe, dig, dig_map, identity
from gpufleet.model.cluster import Cluster

_CONTROLS = "NVIDIA/gpu-operator controllers/object_controls.go"
_REQUIRED = (
    *("operator", "daemonsets", "driver", "toolkit", "devicePlugin", "dcgm", "dcgmExporter"),
    *("gfd", "nodeStatusExporter"),
)
_SANDBOXED = ("vfioManager", "sandboxDevicePlugin", "vgpuManager", "vgpuDeviceManager")

STRATEGY_OVERRIDDEN = error(
    "mig-strategy-overridden",
    reason="`mig.strategy` in the ClusterPolicy overrides every pool's own. `mixed` stops MPS, and "
    "any change renames a MIG pool's resources.",
    fix="Remove it, and set `migStrategy` on the pools.",
    source=_CONTROLS,
)
INJECTION_OVERRIDDEN = error(
    "gpu-injection-overridden",
    reason="The operator injects GPUs through CDI. These variables, from older recipes for "
    "isolation, override that and leave pods without their GPU.",
    fix="Remove the variable. `toolkit.isolation` is on already.",
    source="NVIDIA/nvidia-container-toolkit internal/modifier/cdi.go",
)
NO_IMAGE = error(
    "operand-without-image",
    reason="An operand's image is `repository`, `image` and `version` together, or a whole "
    "reference in `image`. Under Helm there is no default, and under OLM none for GDS.",
    fix="Give all three fields.",
    source="NVIDIA/gpu-operator internal/image/image.go",
)


def _policies(outcome: Outcome, *kinds: str) -> Iterator[tuple[Object, dict[str, Any]]]:
    """A carried one counts only where gpufleet makes none; otherwise it is reported as a second."""
    for obj in edited(outcome, *kinds or ["ClusterPolicy"]):
        is_second = outcome.built.origin(obj).place and outcome.cluster.configures("gpu")
        if obj["apiVersion"].startswith("nvidia.com/") and not is_second:
            yield obj, dig_map(obj, "spec")


@checks_outcome(STRATEGY_OVERRIDDEN)
def pools_keep_their_strategies(outcome: Outcome) -> Iterator[Problem]:
    for obj, spec in _policies(outcome):
        variable = variables(spec.get("devicePlugin")).get("MIG_STRATEGY")
        strategy = variable or dig(spec, "mig", "strategy")
        broken = [p.name for p in outcome.cluster.pools.values() if is_broken_by(strategy, p)]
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
    sandboxed = _SANDBOXED if is_on(spec, "sandboxWorkloads", "enabled") else ()
    for key in (*ON_BY_DEFAULT, *OFF_BY_DEFAULT, *sandboxed):
        is_enabled = is_on(spec, key, "enabled", default=key in ON_BY_DEFAULT)
        is_missing = key in _REQUIRED and key not in spec
        has_pod = key not in IN_DRIVER_POD or operands.runs_driver(spec)
        if is_enabled and not is_missing and has_pod:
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
    if pool := object_checks.unreached_pool(pools, given, *(() if given else ("nvidia.com/gpu",))):
        yield "tolerations", f"keeps the driver and the device plugin from tainted pool {pool}"
    are_on = (is_on(spec, key, "enabled", default=True) for key in ("cdi", "toolkit"))
    if is_on(spec, "cdi", "nriPluginEnabled") and not all(are_on):
        yield "nriPluginEnabled", "turns on the NRI plugin, which needs cdi and toolkit"
    if not cluster.configures("gpu"):
        return
    mig, shares = has_mig(cluster), any(pool.spec.sharing for pool in pools)
    for key, is_needed in (("devicePlugin", mig or shares), ("migManager", mig)):
        is_enabled = is_on(spec, key, "enabled", default=True)
        if is_needed and not (is_enabled and dig(spec, key, "config", "name")):
            yield key, f"has no {key} with the pools' configs"


@checks_outcome(BROKEN_GPU_POLICY)
def policies_can_be_carried_out(outcome: Outcome) -> Iterator[Problem]:
    for obj, spec in _policies(outcome, "ClusterPolicy", "NVIDIADriver"):
        is_policy = obj["kind"] == "ClusterPolicy"
        flaws = _policy_flaws(outcome.cluster, spec) if is_policy else _driver_flaws(spec, spec)
        yield from object_checks.blame_each(outcome, obj, flaws)


@checks_edited(FORBIDDEN, "ClusterPolicy", "GPUCluster")
def there_is_one_policy(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    # Kyverno has a ClusterPolicy too, and any number of them.
    if identity(obj)[:2] == ("nvidia.com", "ClusterPolicy"):
        yield from object_checks.second_of_its_kind(outcome, obj, per_namespace=False)
    elif identity(obj)[0] == "nvidia.com" and outcome.cluster.configures("gpu"):
        yield obj["kind"], "must not be synced: it cannot exist beside a ClusterPolicy"


@SAFEGUARDS.append
def policy_keeps_its_safeguards(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if obj["kind"] != "ClusterPolicy":
        return
    cluster = outcome.cluster
    if has_mig(cluster) and dig(obj, "spec", "migManager", "config", "default") != "":
        yield "default", "tears MIG down on a node that loses its label"
    if dig(obj, "spec", "daemonsets", "rollingUpdate", "maxUnavailable") == "100%":
        yield "maxUnavailable", "restarts a changed operand on every node at once"
    yield from lost_variables(obj, "toolkit", toolkit_env(cluster))
    yield from lost_variables(obj, "devicePlugin", plugin_env(cluster))
    if not is_on(obj, "spec", "driver", "useNvidiaDriverCRD"):
        yield from lost_variables(obj, "driver", filter(str.isupper, proxy_env(cluster)))
