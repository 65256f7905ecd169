"""What a cluster needs that no manifest of ours can provide, as lines of Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpufleet.extension.built import Built
from gpufleet.kube.objects import describe, dig_map
from gpufleet.markdown import code
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.engines import engine_namespace, root_name
from gpufleet.platforms.kubernetes.storage import missing_classes
from gpufleet.spec.types import Served


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    for section in (_engine, _operators, _nodes, _hosts, _fabrics, _cni):
        yield from section(cluster)
    yield from _nic_driver(built)
    yield from _storage(built)
    yield from _named_objects(cluster)
    yield from _workloads(cluster)


def _codes(words: Iterable[str]) -> str:
    return ", ".join(map(code, words))


def _engine(cluster: Cluster) -> Iterator[str]:
    gitops = cluster.spec.gitops
    if gitops is None:
        return
    where = f"in the namespace {code(engine_namespace(cluster))}"
    if gitops.engine == "argocd":
        product = "Argo CD 3.2 (OpenShift GitOps 1.20)" if cluster.is_openshift else "Argo CD 3.2"
        if gitops.hub:
            yield f"This cluster, registered with the hub's Argo CD as {code(cluster.name)}."
        else:
            yield f"{product} or newer {where}, able to read {code(gitops.repo)}."
        if (
            cluster.is_openshift
            and not gitops.hub
            and gitops.namespace not in (None, "openshift-gitops")
        ):
            yield (
                "That namespace in the GitOps operator's `ARGOCD_CLUSTER_CONFIG_NAMESPACES`, and "
                "an instance of the same name: `bootstrap/` binds that one's controller."
            )
        if gitops.project:
            yield (
                f"The AppProject {code(gitops.project)}, which must allow every source in `sync/`, "
                "every namespace and cluster-scoped kinds."
            )
    elif gitops.source:
        target = f", pointing at {code(gitops.repo)}" if gitops.repo else ""
        yield f"Flux 2.7 or newer, and the GitRepository {code(gitops.source)}{target}, {where}."
    else:
        yield (
            f"Flux 2.7 or newer {where}. For a private repository, set `gitops.source`, or patch "
            f"a `secretRef` into the GitRepository {code(root_name(cluster))}."
        )


def _operators(cluster: Cluster) -> Iterator[str]:
    for key, operator in cluster.operators.items():
        if not operator.installed:
            what = "installed" if operator.configured else "installed and configured"
            yield f"The {key} operator, {what} by someone else in {code(operator.namespace)}."
    if not (cluster.installs("nfd") or (cluster.is_openshift and cluster.configures("nfd"))):
        yield (
            "NFD's workers must tolerate the nodes' taints, and label the PCI classes 02, 03 and "
            "12 by vendor alone."
        )


def _nodes(cluster: Cluster) -> Iterator[str]:
    for pool in cluster.pools.values():
        if pool.labels and (pool.found_by == "selector" or not cluster.configures("nfd")):
            labels = _codes(f"{key}={value}" for key, value in pool.labels.items())
            yield f"The provisioner of pool {pool.name} must label its nodes: {labels}."
        if pool.spec.tolerate:
            yield f"The taints of pool {pool.name}: {_codes(pool.spec.tolerate)}."
        if any(ports.externally_managed for ports in pool.spec.fabrics.values()):
            yield f"The VFs of pool {pool.name}, with their MTU and link type, at every boot."


def _hosts(cluster: Cluster) -> Iterator[str]:
    spec = cluster.spec
    if spec.driver.preinstalled:
        yield "The NVIDIA driver on every GPU node."
    if spec.toolkit.preinstalled:
        yield (
            "The container toolkit on every GPU node, with a runtime handler `nvidia`, CDI turned "
            "on and `/usr/bin/nvidia-ctk`. Its `config.toml` decides about isolation."
        )
    elif not cluster.is_openshift:
        yield "A container runtime with CDI on every GPU node: containerd 1.7 or newer, or CRI-O."
    if spec.distribution == "gke":
        yield (
            "GKE node pools made with `gpu-driver-version=disabled` and the label "
            "`gke-no-default-nvidia-gpu-device-plugin=true`."
        )
    if spec.proxy:
        yield "The proxy settings of the nodes' container runtime, and of the sync engine."


def _fabrics(cluster: Cluster) -> Iterator[str]:
    spec = cluster.spec
    for fabric in cluster.fabrics.values():
        if fabric.spec.mode == "existing":
            names = [*fabric.spec.resources, *(network.name for network in fabric.networks)]
            yield f"Fabric {fabric.name}, with {_codes(names)}."
        elif fabric.spec.link == "infiniband":
            yield f"A subnet manager on fabric {fabric.name}, with `defmember=full` partitions."
        else:
            yield f"The switches of fabric {fabric.name}: lossless RoCE, MTU, VLANs and gateways."
    ours = {"default", *cluster.tenants, *(w.namespace for w in cluster.workloads.values())}
    ours |= {operator.namespace for operator in cluster.operators.values()}
    if others := {f.spec.namespace for f in cluster.fabrics.values() if f.networks} - ours:
        yield f"The namespace of a fabric's networks: {_codes(sorted(others))}."
    if cluster.configures("sriov") and not (cluster.is_openshift or cluster.configures("network")):
        own = [fabric for fabric in cluster.fabrics.values() if fabric.spec.mode == "sriov"]
        pools = _codes(f"{n.name}: {n.subnet}" for fabric in own for n in fabric.networks)
        yield f"Multus and nv-ipam, with the IPPools {pools}."
    if "sriov" in cluster.operators:
        firmware = ", and VFs and link type set in the NICs' firmware" if spec.secure_boot else ""
        yield f"ConnectX or BlueField ports, with SR-IOV and the IOMMU on in the BIOS{firmware}."
    if cluster.fabric_pools and spec.nic_driver.preinstalled:
        yield "The NIC driver on every node of a fabric."


def _cni(cluster: Cluster) -> Iterator[str]:
    if cluster.is_openshift or not cluster.fabric_pools:
        return
    keys = ["operator.cniBinDirectory", "operator.cniNetworkDirectory"]
    if cluster.installs("sriov"):
        # The subchart installs its plugins by a value of its own, which the parent's comment
        # misnames (Mellanox/network-operator deployment/network-operator/charts/).
        keys.append("sriov-network-operator.operator.cniBinPath")
    if cluster.installs("network"):
        how = f"set {_codes(keys)} in `operators.network.values`"
    else:
        how = f"the network operator's chart needs {_codes(keys)}"
    if "sriov" in cluster.operators and not cluster.installs("sriov"):
        how += ", and the SR-IOV operator's chart needs `operator.cniBinPath`"
    yield (
        "A CNI that leaves Multus's configuration alone (for Cilium, `cni.exclusive=false`), "
        f"with its files in `/opt/cni/bin` and `/etc/cni/net.d`. For other folders, {how}."
    )


def _nic_driver(built: Built) -> Iterator[str]:
    # The operator makes a DaemonSet for each OS and kernel without regard to the affinity, and
    # one with no pods is never ready (Mellanox/network-operator pkg/state/state_ofed.go,
    # state_skel.go).
    specs = (dig_map(policy, "spec") for policy in built.objects("NicClusterPolicy"))
    if any(spec.get("ofedDriver") and spec.get("nodeAffinity") for spec in specs):
        yield (
            "A node with a Mellanox NIC outside the fabrics' pools must have the same OS and "
            "kernel as some node inside them. Otherwise the NicClusterPolicy stays `notReady`, "
            "although the pools' drivers work."
        )


def _storage(built: Built) -> Iterator[str]:
    for name, users in missing_classes(built).items():
        what = "A default StorageClass" if name is None else f"The StorageClass {code(name)}"
        yield f"{what}, for {_codes(map(describe, users))}."


def _named_objects(cluster: Cluster) -> Iterator[str]:
    spec = cluster.spec
    drivers = [op.namespace for key, op in cluster.operators.items() if key in ("gpu", "network")]
    if spec.pull_secrets:
        names = _codes(spec.pull_secrets)
        yield f"The pull secrets {names}, in each operator's and workload's namespace."
    if spec.airgap and spec.airgap.package_repo_config and (where := _codes(_compilers(cluster))):
        name = code(spec.airgap.package_repo_config)
        yield f"The ConfigMap {name}, with the package mirror's files, in {where}."
    if spec.proxy and spec.proxy.ca_config_map:
        downloads = [
            w.namespace for w in cluster.workloads.values() if any(w.type.downloads(w.spec))
        ]
        name = code(spec.proxy.ca_config_map)
        yield f"The ConfigMap {name}, with the proxy's CA, in {_codes(drivers + downloads)}."


def _compilers(cluster: Cluster) -> Iterator[str]:
    """The namespaces of the drivers that mount the package mirror's files."""
    drivers = [cluster.driver, *(pool.driver for pool in cluster.pools.values())]
    compiles = any(each and not (each.preinstalled or each.precompiled) for each in drivers)
    if compiles and cluster.configures("gpu") and not cluster.is_openshift:
        yield cluster.operators["gpu"].namespace
    if cluster.configures("network") and not cluster.spec.nic_driver.preinstalled:
        yield cluster.operators["network"].namespace


def _workloads(cluster: Cluster) -> Iterator[str]:
    for load in cluster.workloads.values():
        spec = load.spec
        secrets = [value.secret for value in spec.env.values() if not isinstance(value, str)]
        claims = [volume.claim for volume in spec.volumes.values() if volume.claim]
        needs = [f"the Secret {code(name)}" for name in dict.fromkeys(secrets + spec.pull_secrets)]
        needs += [f"the claim {code(name)}" for name in claims]
        if spec.namespace:
            level = ", at the Pod Security level `privileged`" if load.needs_privilege else ""
            needs.insert(0, f"the namespace {code(spec.namespace)}{level}")
        needs += load.type.prerequisites(spec)
        if isinstance(spec, Served) and spec.expose and not cluster.is_openshift:
            needs.append("a default IngressClass")
        if needs:
            yield f"For workload {load.name}: {'; '.join(needs)}."
