"""The tree of a set of workstations. Each machine finds its own pool in it by its host name."""

from functools import partial

from gpufleet.extension.built import Built
from gpufleet.extension.nvswitch import nvswitch_prerequisites
from gpufleet.model.cards import cards
from gpufleet.model.cluster import Cluster
from gpufleet.platforms import templating
from gpufleet.platforms.workstation import paths
from gpufleet.spec.ranges import fold
from gpufleet.spec.repository import Repository

GROUP_PREFIX = "gpufleet-gpu"
_INSTALLED = {
    paths.ACCESS: "access.conf",
    paths.MODPROBE: "modprobe.conf",
    paths.SYSUSERS: "sysusers.conf",
    paths.UNIT: "gpufleet-access.service",
    paths.PERSISTENCED: "persistenced.conf",
    paths.UDEV: "udev.rules",
    paths.LIBRARY: "cards.sh",
    paths.APPLY: "apply",
    paths.CHECK: "check",
}


def build(cluster: Cluster, repository: Repository) -> Built:
    pools = list(cluster.pools.values())
    most = max(pool.spec.gpus_per_node for pool in pools)
    render = partial(
        templating.render,
        "gpufleet.platforms.workstation",
        cluster=cluster,
        pools=pools,
        cards={pool.name: cards(cluster, pool) for pool in pools},
        prefix=GROUP_PREFIX,
        groups=[f"{GROUP_PREFIX}{index}" for index in range(most)],
        paths=paths,
    )
    files = {path: render(template) for path, template in _INSTALLED.items()}
    scripts = templating.scripts_among(files)
    modes = {path: 755 if path in scripts else 644 for path in files}
    files |= {name: render(name, modes=modes) for name in (paths.INSTALL, paths.UNINSTALL)}
    needs = list(nvswitch_prerequisites(pools, on_host=True))
    files["README.md"] = render("README.md", fold=fold, needs=needs)
    return Built(files=files, executables=templating.scripts_among(files))
