"""The NIC driver, and how the Network Operator and the SR-IOV operator are installed."""

from gpufleet.extension.importing.draft import Counterpart, Draft, non_empty
from gpufleet.extension.importing.installs import name_release, operator_settings
from gpufleet.extension.importing.nodes import offered_as
from gpufleet.extension.importing.site import Site, namespace_of
from gpufleet.extension.importing.values import Data, commonest, environment, flag, take
from gpufleet.features.gpu.importing.drivers import PROXY_KEYS, own_image, upgrade_settings
from gpufleet.features.network import NETWORK, SRIOV
from gpufleet.features.network.importing.rails import SiteRail, SiteRails, nic_policy_of
from gpufleet.kube.objects import dig_map, put, text


def suggests_openshift(site: Site, draft: Draft) -> bool:
    found = site.of("SriovNetworkNodePolicy", "SriovNetwork", "SriovIBNetwork")
    return any(namespace_of(dumped).startswith("openshift-") for dumped in found)


def describe_install(site: Site, draft: Draft) -> None:
    if not (rails := draft.recall(SiteRails)):
        return
    nic_policy, release = nic_policy_of(site), draft.releases.get(NETWORK.key)
    _describe_nic_driver(draft, site.spec_of(nic_policy) if nic_policy else {})
    draft.running |= {NETWORK.key, SRIOV.key}
    owns_policy = release is not None and flag(release.values, "deployCR")
    namespace = site.usual_namespace("IPPool")
    name_release(draft, NETWORK, site.of("NicClusterPolicy"))
    network = operator_settings(site, draft, NETWORK, namespace, keeps_release=owns_policy)
    if nic_policy:
        draft.counterparts.append(Counterpart(nic_policy))
    else:
        network = {"manage": "none"}
        site.notes.guess(
            "The hosts have their own NIC driver: the input holds no NicClusterPolicy."
        )
    draft.set_operator(NETWORK.key, network)
    if sriov_rails := [rail for rail in rails if not rail.is_shared]:
        _describe_sriov(site, draft, network, sriov_rails)


def _describe_sriov(site: Site, draft: Draft, network: Data, rails: list[SiteRail]) -> None:
    """Takes the SR-IOV operator's part out of the values in `network`."""
    draft.counterparts += map(Counterpart, site.of("SriovOperatorConfig")[:1])
    namespace = site.usual_namespace("SriovOperatorConfig", "SriovNetworkNodePolicy")
    if draft.is_openshift:
        draft.set_operator(SRIOV.key, operator_settings(site, draft, SRIOV, namespace))
        return
    values = network.get("values", {})
    is_bundled = flag(take(values, "sriovNetworkOperator", "enabled"))
    sriov: Data = {"manage": "config"}
    if is_bundled:
        sriov = non_empty({"values": values.pop("sriov-network-operator", None)})
    home = network.get("namespace", draft.stack.charts[NETWORK.key].namespace)
    namespace = namespace or home
    if namespace != home or not is_bundled:
        sriov["namespace"] = namespace
    offered = (offered_as(p.machines[0], rail.resource) for p in draft.pools for rail in rails)
    written = text(take(sriov, "values", "operator", "resourcePrefix"))
    prefix = (commonest(offered) or "").partition("/")[0] or written
    if not prefix and not is_bundled:
        prefix = "nvidia.com" if nic_policy_of(site) and namespace == home else "openshift.io"
        site.notes.guess(f"VFs are offered under {prefix}/: no node shows them.")
    if prefix and not (is_bundled and prefix == "nvidia.com"):
        sriov["resourcePrefix"] = prefix
    draft.set_operator(SRIOV.key, sriov)


def _describe_nic_driver(draft: Draft, policy: Data) -> None:
    """`policy` is the NicClusterPolicy's spec, or empty."""
    own = dig_map(policy, "ofedDriver")
    if not own:
        put(draft.spec, ("nicDriver", "preinstalled"), True)
        return
    usual = draft.stack.image_parts("ofedDriver")
    variables = environment(own)
    if variables.get("UNLOAD_STORAGE_MODULES") == "true":
        del variables["UNLOAD_STORAGE_MODULES"]
    if "proxy" in draft.spec:
        variables = {k: v for k, v in variables.items() if k.upper() not in PROXY_KEYS.values()}
    drains = all(fabric.get("drain", True) for fabric in draft.spec.get("fabrics", {}).values())
    unset = {"auto": drains, "maxParallel": 1, "drain": "force"}
    settings = {
        "version": text(own, "version") != usual["version"] and text(own, "version"),
        "image": own_image(own, usual),
        "env": variables,
        "upgrade": upgrade_settings(own, auto=False, drains=True, unset=unset),
    }
    draft.spec |= non_empty({"nicDriver": non_empty(settings)})
