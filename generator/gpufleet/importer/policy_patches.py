"""What of the site's ClusterPolicy has no key in the spec, and what must not come back."""

from __future__ import annotations

from gpufleet.findings import listing
from gpufleet.importer.differences import difference
from gpufleet.importer.gpu_policy import GpuPolicy
from gpufleet.importer.operators import is_older
from gpufleet.importer.site import Draft, Site
from gpufleet.importer.values import Data, environment, flag, leaves, take
from gpufleet.kube.objects import copy, dig, dig_map, dig_maps, text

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


def policy_patches(site: Site, draft: Draft, policy: GpuPolicy, ours: Data) -> tuple[Data, Data]:
    """The site's own settings, and what only keeps the driver's pods as they are."""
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
    upgrades = not draft.is_openshift and is_older(policy.version, draft.spec["stack"])
    if upgrades:
        _follow_stack(site, theirs)
    keep_upgrades_finishing(site, dig_map(theirs, "driver"))
    if text(theirs, "daemonsets", "rollingUpdate", "maxUnavailable") == "1":
        take(theirs, "daemonsets", "rollingUpdate")
        site.notes.leave(
            "Upstream's default of updating operands on one node at a time: gpufleet takes 25%."
        )
    # Ours may hold more, such as the distribution's paths.
    own_toolkit = environment(dig_map(ours, "toolkit")).items()
    if all(
        (text(e, "name"), text(e, "value")) in own_toolkit
        for e in dig_maps(theirs, "toolkit", "env")
    ):
        take(theirs, "toolkit", "env")
    for label in _CHART_LABELS:
        take(theirs, "daemonsets", "labels", label)
    # Others would restart the driver's pods, which before 26.7 evicts every GPU pod
    # (NVIDIA/gpu-operator controllers/object_controls.go, applyCommonDaemonsetConfig).
    tolerations = take(theirs, "daemonsets", "tolerations") or None
    runs_driver = policy.runs("driver") and not flag(theirs, "driver", "useNvidiaDriverCRD")
    steady: Data = {}
    if tolerations != dig(ours, "daemonsets", "tolerations"):
        if runs_driver and not upgrades:
            steady = {"daemonsets": {"tolerations": tolerations}}
        else:
            site.notes.leave("The operands' tolerations: gpufleet's tolerate every taint.")
    return difference(theirs, ours, exact=False), steady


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
    pins = [
        p
        for p, _ in leaves(theirs)
        if p[-1:] in (("version",), ("image",)) and p[:2] != ("driver", p[-1])
    ]
    for path in pins:
        holder = dig_map(theirs, *path[:-1])
        if text(holder, "repository").startswith("nvcr.io/"):
            del holder["repository"]
        del holder[path[-1]]
    if pins:
        site.notes.leave(
            "The older release's operand images. They follow the stack; the driver's version stays."
        )


def keep_upgrades_finishing(site: Site, driver: Data) -> None:
    for step in ("podDeletion", "drain"):
        if take(driver, "upgradePolicy", step, "deleteEmptyDir") is False:
            site.notes.leave(
                "`deleteEmptyDir: false` in an upgrade policy: one pod with an emptyDir would "
                "stop every driver upgrade."
            )
