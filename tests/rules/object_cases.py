"""Objects after `patches` and `manifests`."""

from tests.rules.tables import (
    ARGOCD,
    FLUX,
    IB,
    IMAGE,
    Case,
    app,
    carried,
    load,
    mpi,
    own_pod,
    patch,
    policy,
    pool,
)
from tests.support.repo import OPENSHIFT

MIG = pool("gpu: a30, mig: [{profiles: {1g.6gb: 4}}]")
MPS = pool("sharing: {mode: mps, replicas: 4}")
TAINTED = pool("tolerate: ['dedicated:NoSchedule']")
SRIOV = "sriovnetwork.openshift.io/v1"
NETWORK_HOME = "nvidia-network-operator"
ROLE = f"replicas: 1, template: {{spec: {{containers: [{{name: c, image: '{IMAGE}'}}]}}}}"
THEIR_MPI = "operators: {mpi: {manage: config}}"


def attaching(networks, limits="nvidia.com/gpu: 1, nvidia.com/ib_0: 1", namespace="default"):
    annotations = f"annotations: {{k8s.v1.cni.cncf.io/networks: '{networks}'}}"
    return own_pod(limits, metadata=annotations, namespace=namespace)


def node_policy(keys):
    return patch("SriovNetworkNodePolicy", f"spec: {{{keys}}}", "p-ib0")


def own_policy(port, namespace=NETWORK_HOME):
    nics = f"nicSelector: {{pfNames: ['{port}']}}"
    keys = f"spec: {{resourceName: own, numVfs: 8, nodeSelector: {{}}, {nics}}}"
    return carried(SRIOV, "SriovNetworkNodePolicy", keys, namespace=namespace)


def nic_policy(keys):
    return patch("NicClusterPolicy", f"spec: {{{keys}}}")


def plugin_config(text):
    return patch("ConfigMap", f"data: {{p: {text}}}", "device-plugin-config")


def mps_config(replicas, more=""):
    resources = f"resources: [{{name: nvidia.com/gpu, replicas: {replicas}}}]"
    return plugin_config(f"'{{version: v1, sharing: {{mps: {{{resources}, {more}}}}}}}'")


def own_job(keys="runPolicy: {cleanPodPolicy: Running}", name="own", api="kubeflow.org/v2beta1"):
    roles = f"mpiReplicaSpecs: {{Launcher: {{{ROLE}}}, Worker: {{{ROLE}}}}}"
    return carried(api, "MPIJob", f"spec: {{{roles}, {keys}}}", name)


def nfd_config(classes):
    config = (
        f"{{sources: {{pci: {{deviceLabelFields: [vendor], deviceClassWhitelist: [{classes}]}}}}}}"
    )
    return patch("NodeFeatureDiscovery", f"spec: {{workerConfig: {{configData: '{config}'}}}}")


CASES = [
    Case(
        "duplicate-object",
        [app()],
        carried("v1", "Namespace", name="w", namespace=None),
        carried("v1", "Namespace", name="x", namespace=None),
        "Namespace",
        "Namespace w is defined twice",
    ),
    Case(
        "duplicate-object",
        [app("namespace: n, volumes: {b-c: {mountPath: /a, size: 1Gi}}", "a")],
        app("namespace: n, volumes: {c: {mountPath: /a, size: 1Gi}}", "a-b"),
        app("namespace: m, volumes: {c: {mountPath: /a, size: 1Gi}}", "a-b"),
        "workloads.a-b",
        "n/a-b-c is defined twice",
    ),
    Case(
        "forbidden-object",
        [],
        carried("v1", "Node", namespace=None),
        carried("v1", "ConfigMap"),
        "Node",
        "would delete the node",
    ),
    Case(
        "forbidden-object",
        [],
        carried("v1", "ConfigMap", name="argocd-cm"),
        carried("v1", "ConfigMap", name="argocd-x"),
        "ConfigMap",
        "erase Argo CD's",
    ),
    Case(
        "forbidden-object",
        [],
        carried("v1", "Namespace", name="kube-system", namespace=None),
        carried("v1", "Namespace", name="kubeflow", namespace=None),
        "Namespace",
        "another owner",
    ),
    Case(
        "forbidden-object",
        [],
        carried("nvidia.com/v1", "ClusterPolicy", namespace=None),
        carried("kyverno.io/v1", "ClusterPolicy", namespace=None),
        "ClusterPolicy",
        "beside ClusterPolicy cluster-policy",
    ),
    Case(
        "forbidden-object",
        [OPENSHIFT],
        carried("operators.coreos.com/v1", "OperatorGroup", namespace="openshift-nfd"),
        carried("operators.coreos.com/v1", "OperatorGroup", namespace="other"),
        "OperatorGroup",
        "is a second one",
    ),
    Case(
        "namespace-missing",
        [],
        own_pod(namespace=None),
        carried("example.com/v1", "Widget", namespace=None),
        "Pod",
        "has no namespace",
    ),
    Case(
        "field-invalid",
        [],
        carried("v1", "ConfigMap", "data: {a: 1}"),
        carried("v1", "ConfigMap", "data: {a: '1'}"),
        "ConfigMap",
        "data.a",
    ),
    Case(
        "dangling-reference",
        [],
        patch("ConfigMap", "remove"),
        patch("ConfigMap", "metadata: {name: renamed}"),
        "patches.x",
        "needs the ConfigMap gpu-operator/device-plugin-config",
    ),
    Case(
        "dangling-reference",
        [MIG],
        policy("migManager: {config: {name: nope}}"),
        policy("migManager: {env: []}"),
        "patches.x",
        "ConfigMap gpu-operator/nope",
    ),
    Case(
        "dangling-reference",
        [OPENSHIFT, app("port: 80, expose: {}")],
        patch("Service", "remove"),
        patch("Route", "remove"),
        "patches.x",
        "Route w/w needs the Service w/w",
    ),
    Case(
        "dangling-reference",
        [IB, mpi("fabric: ib, rails: [0]")],
        patch("SriovIBNetwork", "remove", "ib-0"),
        patch("SriovIBNetwork", "remove", "ib-1"),
        "patches.x",
        "the network default/ib-0",
    ),
    Case(
        "dangling-reference",
        [IB],
        patch("IPPool", "remove", "ib-0"),
        patch("IPPool", "metadata: {labels: {a: b}}"),
        "patches.x",
        "IPPool",
    ),
    Case(
        "dangling-reference",
        [IB],
        patch("SriovIBNetwork", "spec: {resourceName: ib_9}", "ib-0"),
        patch("SriovIBNetwork", "spec: {resourceName: ib_1}", "ib-0"),
        "patches.x",
        "SR-IOV resource ib_9",
    ),
    Case(
        "dangling-reference",
        [IB],
        attaching("ib-8"),
        attaching('[{"name": "ib-0"}]'),
        "Pod",
        "network default/ib-8",
        "default/ib-",
    ),
    Case(
        "dangling-reference",
        [IB, app()],
        attaching("ib-0", namespace="w"),
        attaching("default/ib-0@net1", namespace="w"),
        "Pod",
        "network w/ib-0",
        '"default/ib-0"',
    ),
    Case(
        "reference-not-in-tree",
        [app("pod: {volumes: [{name: v, configMap: {name: own}}]}")],
        {},
        carried("v1", "ConfigMap", namespace="w"),
        "workloads.w.pod",
        "ConfigMap w/own",
    ),
    Case("reference-not-in-tree", [own_job()], {}, THEIR_MPI, "MPIJob", "needs the MPI operator"),
    Case(
        "network-not-visible",
        [OPENSHIFT, IB, "fabrics: {ib: {namespace: nets}}"],
        attaching("nets/ib-0", "nvidia.com/gpu: 1"),
        attaching("nets/ib-0", "nvidia.com/gpu: 1", "nets"),
        "Pod",
        "cannot attach the network nets/ib-0",
    ),
    Case(
        "network-without-vf",
        [IB],
        attaching("ib-0,ib-1"),
        attaching("ib-0"),
        "Pod",
        "too few nvidia.com/ib_1",
    ),
    Case(
        "mig-strategy-overridden",
        [MPS],
        policy("mig: {strategy: mixed}"),
        policy("mig: {strategy: single}"),
        "patches.x",
        "mixed breaks pool p",
    ),
    Case(
        "mig-strategy-overridden",
        [MIG],
        policy("mig: {strategy: single}"),
        policy("mig: {strategy: mixed}"),
        "patches.x",
        "single breaks pool p",
    ),
    Case(
        "gpu-injection-overridden",
        [],
        policy("devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: volume-mounts}]}"),
        policy("devicePlugin: {env: [{name: DEVICE_ID_STRATEGY, value: uuid}]}"),
        "patches.x",
        "DEVICE_LIST_STRATEGY",
    ),
    Case(
        "operand-without-image",
        [OPENSHIFT],
        policy("gds: {enabled: true}"),
        policy("dcgm: {enabled: true}"),
        "patches.x",
        "gds has no image",
    ),
    Case(
        "operand-without-image",
        [OPENSHIFT],
        policy("driver: {version: 580.126.20}"),
        policy("driver: {image: 'example.com/d:1'}"),
        "patches.x",
        "driver has no image, repository",
    ),
    Case(
        "operand-without-image",
        [],
        policy("sandboxWorkloads: {enabled: true}, vfioManager: {enabled: true}"),
        policy("gds: {enabled: true}"),
        "patches.x",
        "vfioManager",
    ),
    Case(
        "gpu-policy-broken",
        [],
        policy("dcgm: null"),
        policy("gds: null"),
        "patches.x",
        "lacks dcgm",
    ),
    Case(
        "gpu-policy-broken",
        [],
        policy("driver: {upgradePolicy: {podDeletion: null}}"),
        policy("driver: {upgradePolicy: {podDeletion: null, autoUpgrade: false}}"),
        "patches.x",
        "needs `podDeletion`",
    ),
    Case(
        "gpu-policy-broken",
        [policy("gds: {enabled: true}")],
        "driver: {kernelModule: proprietary}",
        "driver: {kernelModule: open}",
        "patches.x",
        "needs the open kernel module",
    ),
    Case(
        "gpu-policy-broken",
        [policy("gds: {enabled: true}")],
        "driver: {precompiled: true}",
        {},
        "patches.x",
        "precompiled",
    ),
    Case(
        "gpu-policy-broken",
        [policy("daemonsets: {tolerations: [{key: nvidia.com/gpu, operator: Exists}]}")],
        TAINTED,
        {},
        "patches.x",
        "tainted pool p",
    ),
    Case(
        "gpu-policy-broken",
        [policy("cdi: {nriPluginEnabled: true}")],
        "toolkit: {preinstalled: true}",
        {},
        "patches.x",
        "NRI plugin",
    ),
    Case(
        "gpu-policy-broken",
        [policy("migManager: {enabled: false}")],
        MIG,
        {},
        "patches.x",
        "has no migManager",
    ),
    Case(
        "gpu-policy-broken",
        [MPS],
        plugin_config("null"),
        mps_config(4),
        "patches.x",
        "has no config p",
    ),
    Case(
        "gpu-policy-broken", [MPS], mps_config(1), mps_config(4), "patches.x", "at least 2 replicas"
    ),
    Case(
        "gpu-policy-broken",
        [],
        policy("devicePlugin: {config: {default: nope}}"),
        policy("devicePlugin: {config: {default: p}}"),
        "patches.x",
        "has no config nope",
    ),
    Case(
        "gpu-policy-broken",
        [OPENSHIFT, IB],
        nfd_config('"0200", "03"'),
        nfd_config('"0207", "03"'),
        "patches.x",
        "pci-15b3.present",
    ),
    Case(
        "gpu-policy-broken",
        [OPENSHIFT],
        patch("OperatorGroup", "spec: {targetNamespaces: null}", "openshift-nfd"),
        patch("OperatorGroup", "spec: {upgradeStrategy: Default}"),
        "patches.x",
        "no targetNamespaces",
    ),
    Case(
        "patch-changes-capacity",
        [MPS],
        mps_config(8),
        mps_config(4, "failRequestsGreaterThanOne: true"),
        "patches.x",
        "another config",
    ),
    Case(
        "patch-changes-capacity",
        [IB],
        node_policy("numVfs: 4"),
        node_policy("priority: 10"),
        "patches.x",
        "4 VFs, and capacity counts 8",
    ),
    Case(
        "network-policy-broken",
        [IB],
        node_policy("numVfs: 0"),
        node_policy("numVfs: 8"),
        "patches.x",
        "numVfs of 1 or more",
    ),
    Case(
        "network-policy-broken",
        [IB],
        node_policy("deviceType: vfio-pci"),
        node_policy("needVhostNet: true"),
        "patches.x",
        "vfio-pci",
    ),
    Case(
        "network-policy-broken",
        [IB],
        node_policy("eSwitchMode: switchdev"),
        node_policy("eSwitchMode: legacy"),
        "patches.x",
        "Ethernet only",
    ),
    Case(
        "network-policy-broken",
        [IB],
        node_policy("nicSelector: {vendor: null, pfNames: null}"),
        node_policy("nicSelector: {vendor: null}"),
        "patches.x",
        "selects no port",
    ),
    Case(
        "network-policy-broken",
        [IB],
        own_policy("ib2#4-8"),
        own_policy("ib2#4-7"),
        "SriovNetworkNodePolicy",
        "not within numVfs",
    ),
    Case(
        "network-policy-broken",
        [IB],
        own_policy("ib2", "default"),
        own_policy("ib2"),
        "SriovNetworkNodePolicy",
        "outside the namespace",
    ),
    Case(
        "network-policy-broken",
        [IB, "fabrics: {ib: {maxUnavailable: 2}}"],
        patch("SriovNetworkPoolConfig", "spec: {maxUnavailable: null}"),
        patch("SriovNetworkPoolConfig", "spec: {rdmaMode: exclusive}"),
        "patches.x",
        "drain at once",
    ),
    Case(
        "network-policy-broken",
        [OPENSHIFT, IB],
        patch(
            "SriovOperatorConfig",
            "spec: {configDaemonNodeSelector: "
            "{feature.node.kubernetes.io/pci-15b3.sriov.capable: 'true'}}",
        ),
        patch("SriovOperatorConfig", "spec: {logLevel: 2}"),
        "patches.x",
        "sriov.capable",
    ),
    Case(
        "network-policy-broken",
        [IB],
        patch("NicClusterPolicy", "metadata: {name: ours}"),
        nic_policy(""),
        "patches.x",
        "nic-cluster-policy",
    ),
    Case(
        "network-policy-broken",
        [IB, nic_policy("ofedDriver: {upgradePolicy: {safeLoad: true}}")],
        "nicDriver: {upgrade: {auto: false}}",
        {},
        "patches.x",
        "safeLoad",
    ),
    Case(
        "network-policy-broken",
        [IB, nic_policy("tolerations: null")],
        TAINTED,
        pool("tolerate: ['nvidia.com/gpu:NoSchedule']"),
        "patches.x",
        "tainted pool p",
    ),
    Case(
        "port-claimed-twice",
        [IB],
        own_policy("ib0#0-3"),
        own_policy("ib2#0-3"),
        "SriovNetworkNodePolicy",
        "claims ib0 of pool p",
    ),
    Case(
        "mpijob-invalid",
        [mpi()],
        patch("MPIJob", "spec: {mpiReplicaSpecs: {Launcher: {replicas: 2}}}"),
        patch("MPIJob", "spec: {runPolicy: {backoffLimit: 0}}"),
        "patches.x",
        "exactly one Launcher",
    ),
    Case(
        "mpijob-invalid",
        [mpi()],
        patch("MPIJob", "spec: {mpiReplicaSpecs: {Worker: {restartPolicy: Always}}}"),
        patch("MPIJob", "spec: {mpiReplicaSpecs: {Worker: {restartPolicy: OnFailure}}}"),
        "patches.x",
        "restartPolicy",
    ),
    Case(
        "mpijob-invalid",
        [THEIR_MPI],
        own_job(name="a" * 55),
        own_job(name="a" * 54),
        "MPIJob",
        "not a host name",
    ),
    Case(
        "mpijob-invalid",
        [mpi()],
        own_job(api="kubeflow.org/v1"),
        own_job(),
        "MPIJob",
        "serves kubeflow.org/v2beta1",
    ),
    Case(
        "mpijob-keeps-gpus",
        [THEIR_MPI],
        own_job(""),
        own_job("runPolicy: {cleanPodPolicy: All}"),
        "MPIJob",
        "keep their GPUs",
    ),
    Case(
        "job-reruns-for-ever",
        [app(), load("type: job"), patch("Job", "spec: {ttlSecondsAfterFinished: 60}")],
        FLUX,
        {},
        "patches.x",
        "would run again",
    ),
    Case(
        "safeguard-removed",
        [ARGOCD],
        patch("ClusterPolicy", "metadata: {annotations: null}"),
        patch("ClusterPolicy", "metadata: {annotations: {a: b}}"),
        "patches.x",
        "once it leaves Git",
    ),
    Case(
        "safeguard-removed",
        [ARGOCD, app()],
        patch("Application", "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}"),
        patch(
            "Application",
            "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}",
            "c-workload-*",
        ),
        "patches.x",
        "take its objects with it",
    ),
    Case(
        "safeguard-removed",
        [ARGOCD],
        patch("Application", "spec: {syncPolicy: {retry: {limit: -1}}}", "c-gpu-operator"),
        patch("Application", "spec: {syncPolicy: {retry: {limit: 20}}}"),
        "patches.x",
        "retry old values",
    ),
    Case(
        "safeguard-removed",
        [FLUX],
        patch("Kustomization", "spec: {wait: true}", "c-gpu-policy"),
        patch("Kustomization", "spec: {interval: 1h}"),
        "patches.x",
        "one sick node",
    ),
    Case(
        "safeguard-removed",
        [policy("migManager: {config: {default: all-disabled}}")],
        MIG,
        {},
        "patches.x",
        "tears MIG down",
    ),
    Case(
        "network-policy-broken",
        [IB],
        patch("IPPool", "spec: {nodeSelector: null}", "ib-0"),
        patch("IPPool", "spec: {perNodeBlockSize: 16}"),
        "patches.x",
        "every node of the cluster",
    ),
    Case(
        "network-policy-broken",
        [IB],
        nic_policy("ofedDriver: {version: latest}"),
        nic_policy("ofedDriver: {version: 24.10-0.7.0.0-0}"),
        "patches.x",
        "a driver version",
    ),
    Case(
        "dangling-reference",
        [],
        patch("NodeFeatureRule", "remove"),
        patch("NodeFeatureRule", "metadata: {name: site}"),
        "patches.x",
        "nothing labels the nodes of p",
    ),
    Case(
        "pod-not-admitted",
        [],
        patch(
            "Namespace",
            "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}",
            "gpu-operator",
        ),
        patch(
            "Namespace",
            "metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}",
            "gpu-operator",
        ),
        "patches.x",
        "refuses its operator's DaemonSets",
    ),
    Case(
        "flux-ssh-without-key",
        [FLUX, "gitops: {repo: 'git@git.example.com:a/b.git'}"],
        {},
        patch("GitRepository", "spec: {secretRef: {name: key}}"),
        "gitops.repo",
        "no key for SSH",
    ),
    Case(
        "setting-unused",
        [OPENSHIFT, IB],
        patch(
            "SriovIBNetwork",
            """spec: {ipam: '{"type": "whereabouts", "range": "10.9.0.0/24"}'}""",
            "ib-0",
        ),
        patch(
            "SriovIBNetwork",
            """spec: {ipam: '{"type": "whereabouts", "range": "10.1.0.0/24"}'}""",
            "ib-0",
        ),
        "fabrics.ib.subnets",
        "10.9.0.0/24, not 10.1.0.0/24",
    ),
]
