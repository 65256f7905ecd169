"""The driver, toolkit and device plugin against what the nodes' image or cloud already has."""

from collections.abc import Iterator

from gpufleet.catalog.distributions import node_image
from gpufleet.extension.inspection import is_on
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_model, error, warning
from gpufleet.features.gpu.rules.drivers import node_os_of
from gpufleet.kube.objects import Object, identity
from gpufleet.model.cluster import Cluster, Pool

_EKS = "awsdocs/amazon-eks-user-guide ml/"

INSTALLED_TWICE = error(
    "node-image-has-it",
    reason="These images bring the driver, and most the toolkit. The operator has no build of its "
    "own for them, and a second toolkit or device plugin fights the first.",
    fix="Leave that part to the image.",
    source=f"{_EKS}ml-eks-optimized-ami.adoc; NVIDIA/cloud-native-docs gpu-operator/google-gke.rst",
)
SECOND_TOOLKIT = warning(
    "node-image-has-a-toolkit",
    reason="The image has a container toolkit, and the operator's would rewrite its runtime's "
    "config. A released stack keeps what it rendered.",
    fix="Set `toolkit.preinstalled: true`, or move to stack 26.7-2.",
    source=f"{_EKS}ml-eks-optimized-ami.adoc",
)
IMAGES_DIFFER = error(
    "node-images-differ",
    reason="The operator's driver, toolkit and device plugin are on or off for the whole cluster, "
    "and most images run under one distribution.",
    fix="Give all pools one image.",
    source="NVIDIA/gpu-operator api/nvidia/v1/clusterpolicy_types.go",
)
OWN_PLUGIN = error(
    "plugin-takes-no-config",
    reason="Bottlerocket's device plugin, and Google's own, read none of gpufleet's configs. "
    "Google's offers every share and MIG instance as nvidia.com/gpu, with one layout for a node.",
    fix="Remove the key, or use an image on which the GPU Operator runs the plugin.",
    source=f"{_EKS}device-management-nvidia-mig.adoc",
    consequences=("capacity",),
)
NO_ISOLATION = warning(
    "image-does-not-isolate",
    reason="On Amazon Linux 2023 every pod runs under NVIDIA's runtime, which gives all GPUs to an "
    "image that sets NVIDIA_VISIBLE_DEVICES=all, as CUDA's do. Quotas then keep no tenant out.",
    fix="Use Ubuntu, or set accept-nvidia-visible-devices-envvar-when-unprivileged = false in the "
    "nodes' user data and `ignore` this.",
    source="awslabs/amazon-eks-ami nodeadm/internal/containerd",
)


def _with_image(cluster: Cluster) -> list[Pool]:
    return [pool for pool in cluster.pools.values() if pool.image and cluster.configures("gpu")]


@checks_model(INSTALLED_TWICE)
def keys_leave_the_image_alone(cluster: Cluster) -> Iterator[Problem]:
    spec = cluster.spec
    for pool in _with_image(cluster)[:1]:
        assert pool.image
        has = {"driver": True, "toolkit": pool.image.has_toolkit}
        for key in (key for key in has if has[key] and not getattr(spec, key).preinstalled):
            message = f"{pool.image.title} gets its {key} without the operator"
            yield Problem((key, "preinstalled"), message, "Remove this key.")


@checks_edited(INSTALLED_TWICE, "ClusterPolicy")
def patches_leave_the_image_alone(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    spec = outcome.cluster.spec
    for pool in _with_image(outcome.cluster)[:1] if identity(obj)[0] == "nvidia.com" else ():
        assert pool.image
        has = {
            "driver": spec.driver.preinstalled,
            "toolkit": pool.image.has_toolkit and spec.toolkit.preinstalled,
            "devicePlugin": pool.image.has_plugin,
        }
        for key in (
            key for key in has if has[key] and is_on(obj, "spec", key, "enabled", default=True)
        ):
            yield key, f"turns on {key}, which {pool.image.title} has already"


@checks_model(SECOND_TOOLKIT)
def released_specs_leave_the_toolkit_alone(cluster: Cluster) -> Iterator[Problem]:
    spec = cluster.spec
    is_doubled = spec.driver.preinstalled and not spec.toolkit.preinstalled
    for pool in cluster.pools.values() if is_doubled and cluster.configures("gpu") else ():
        node_os, path = node_os_of(cluster, pool)
        if not pool.image and (image := node_image(node_os)) and image.has_toolkit:
            yield Problem(path, f"{image.title} has a container toolkit, and gets a second one")
            return


@checks_model(IMAGES_DIFFER)
def pools_agree_on_the_switches(cluster: Cluster) -> Iterator[Problem]:
    imaged = _with_image(cluster)
    for first in imaged[:1]:
        for pool in cluster.pools.values():
            if parts := _differing(cluster, first, pool) or _differing(cluster, pool, first):
                odd = pool if pool.spec.node_os else first
                message = (
                    f"only one of pools {first.name} and {pool.name} brings its own {parts[0]}"
                )
                fix = IMAGES_DIFFER.fix
                if "device plugin" not in parts:
                    keys = " and ".join(f"`{part}.preinstalled: true`" for part in parts)
                    fix += f" If the other's hosts have that too, set {keys}."
                yield Problem(node_os_of(cluster, odd)[1], message, fix)
                return


def _differing(cluster: Cluster, pool: Pool, other: Pool) -> list[str]:
    """What the image of `pool` turns off, and `other` then lacks."""
    ours, theirs = pool.image, other.image
    lacks = {
        "device plugin": ours and ours.has_plugin and not (theirs and theirs.has_plugin),
        "driver": ours and not theirs,
        "toolkit": ours and ours.has_toolkit and not (theirs and theirs.has_toolkit),
    }
    return [p for p, lack in lacks.items() if lack and not cluster.source.has(p, "preinstalled")]


@checks_model(IMAGES_DIFFER)
def images_suit_the_distribution(cluster: Cluster) -> Iterator[Problem]:
    name, only = cluster.spec.distribution, cluster.distribution.node_os
    for pool in cluster.pools.values():
        node_os, path = node_os_of(cluster, pool)
        needed = pool.image and pool.image.distribution
        if pool.image and needed and needed != name:
            yield Problem(
                path,
                f"{pool.image.title} does not run under {name}",
                f"Use `distribution: {needed}`.",
            )
        elif only and pool.image is not node_image(only):
            yield Problem(path, f"the nodes of {name} do not run {node_os}", "Remove `nodeOS`.")


@checks_model(OWN_PLUGIN)
def plugins_can_do_what_pools_say(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        key = "mig" if pool.has_mig else "sharing"
        if pool.image and pool.image.has_plugin and (pool.has_mig or pool.spec.sharing):
            message = f"{pool.image.title} runs a device plugin of its own, which ignores `{key}`"
            yield Problem((*pool.path, key), message)
        elif cluster.has_googles_plugin and any(
            o.resource != "nvidia.com/gpu" for o in pool.offers
        ):
            message = f"Google's device plugin offers only nvidia.com/gpu in pool {pool.name}"
            fix = "Use `migStrategy: single` with one profile, and no `sharing.rename`."
            yield Problem((*pool.path, key), message, fix)


@checks_model(NO_ISOLATION)
def tenants_are_kept_apart(cluster: Cluster) -> Iterator[Problem]:
    for pool in _with_image(cluster) if cluster.tenants else ():
        if pool.image and not pool.image.isolates:
            message = f"on {pool.image.title}, any tenant's pod can reach every GPU of its node"
            yield Problem(node_os_of(cluster, pool)[1], message, about=pool.path)
