"""Parts of objects that follow from the cluster, and that several features need."""

from typing import Any

from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import MIG_DISABLED
from gpufleet.yamltext import dump


def proxy_env(cluster: Cluster) -> dict[str, str]:
    """In both letter cases, since apt, dnf and curl each read only one."""
    proxy = cluster.spec.proxy
    if proxy is None:
        return {}
    direct = proxy.no_proxy if isinstance(proxy.no_proxy, str) else ",".join(proxy.no_proxy)
    variables = {"HTTP_PROXY": proxy.http, "HTTPS_PROXY": proxy.https, "NO_PROXY": direct}
    return {
        spell(name): value
        for spell in (str.upper, str.lower)
        for name, value in variables.items()
        if value
    }


def selector_terms(pools: list[Pool]) -> dict[str, Any]:
    """A node selector that takes in the nodes of any of `pools`."""
    terms = [
        [{"key": key, "operator": "In", "values": [value]} for key, value in pool.selector.items()]
        for pool in sorted(pools, key=lambda pool: pool.name)
    ]
    return {"nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}


def mig_file(pools: dict[str, Pool]) -> str:
    """mig-parted's file, with a config of that name for each of the pools that has MIG."""
    # It replaces the built-in configs, and a pool that leaves MIG needs one that undoes it.
    configs = {MIG_DISABLED: [{"devices": "all", "mig-enabled": False}]}
    configs |= {name: mig_config(pool) for name, pool in pools.items() if pool.has_mig}
    return dump({"version": "v1", "mig-configs": configs})


def mig_config(pool: Pool) -> list[dict[str, Any]]:
    """Covers each GPU once: one that no entry matches never counts as configured."""
    alike: dict[tuple[tuple[str, int], ...], list[int]] = {}
    for index, layout in enumerate(pool.layouts):
        alike.setdefault(tuple(layout.items()), []).append(index)
    return [
        {
            "devices": "all" if len(alike) == 1 else devices,
            "mig-enabled": bool(layout),
            **({"mig-devices": dict(layout)} if layout else {}),
        }
        for layout, devices in alike.items()
    ]


def policy_health_check(waiting: str) -> str:
    """For Argo CD. NVIDIA's policies all report one `state`."""
    return f"""\
local state = obj.status and obj.status.state
if state == "ready" then
  return {{status = "Healthy"}}
elseif state == "error" or state == "ignore" or state == "ignored" then
  return {{status = "Degraded", message = "state: " .. state}}
end
return {{status = "Progressing", message = "{waiting}"}}
"""


def pull_secret_names(cluster: Cluster) -> list[dict[str, str]]:
    return [{"name": name} for name in cluster.spec.pull_secrets]
