"""The real API server admits the examples, and refuses what the rules say it will."""

import pytest
import yaml

from gpufleet.kube.merging import merge_pod
from gpufleet.kube.objects import pod_templates
from gpufleet.platforms.kubernetes.rules.admission import beyond_baseline, beyond_restricted
from tests.cluster.syncing import mpi_workers, namespace, pod_from, wait_for_namespaces
from tests.support.repo import KUBE_EXAMPLES, Objects, kustomize

ENGINES = [namespace(name) for name in ("argocd", "openshift-gitops", "flux-system")]
POD_SECURITY = "pod-security.kubernetes.io/enforce"


def sync(plane, repo, name):
    """Applies what kustomize builds from each rendered folder, in sync order."""
    repo.examples(name).run("render")
    order = [component.name for component in repo.compiled(name).outcome.built.components]
    folders = sorted(repo.folders(name), key=lambda folder: order.index(folder.name))
    objects = Objects(obj for folder in folders for obj in kustomize(folder))
    plane.apply(ENGINES)
    done = plane.apply(objects)
    assert done.stdout.count("serverside-applied") == len(objects) > 10
    assert not done.stderr
    wait_for_namespaces(plane, objects)
    return objects


@pytest.mark.parametrize("name", KUBE_EXAMPLES)
def test_objects_and_their_pods_are_admitted(fresh_control_plane, repo, name):
    objects = sync(fresh_control_plane, repo, name)
    pods = [
        pod_from(template, f"trial-{index}", obj["metadata"]["namespace"])
        for obj in objects
        for index, (template, _) in enumerate(pod_templates(obj))
    ]
    done = fresh_control_plane.apply(pods, "--dry-run=server")
    assert done.stdout.count("serverside-applied") == len(pods) > 0
    # The examples share names, and a field that one left behind would change the next.
    fresh_control_plane.kubectl("delete", "clusterpolicies,nicclusterpolicies", "--all")
    fresh_control_plane.kubectl(
        "delete", "jobs,deployments,pods", "--all", "--namespace=research", "--force"
    )


def test_a_quota_refuses_the_pod_that_exceeds_it(fresh_control_plane, repo):
    plane = fresh_control_plane
    workers = mpi_workers(sync(plane, repo, "mixed-prod").one("MPIJob"))
    plane.apply(workers)
    fifth = pod_from(workers[0], "fifth", "research")
    refusal = plane.apply([fifth], check=False).stderr
    assert "exceeded quota: gpus" in refusal
    assert "limited: requests.nvidia.com/gpu=32" in refusal

    fifth["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/mig-3g.40gb": 1}}
    assert "limited: requests.nvidia.com/mig-3g.40gb=0" in plane.apply([fifth], check=False).stderr

    # It is the namespace's level that lets these pods in.
    homeless = pod_from(workers[1], "worker", "images")
    assert 'violates PodSecurity "baseline' in plane.apply([homeless], check=False).stderr


RESTRICTED = """
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
containers:
  - name: main
    image: registry.example.com/app:1
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
"""
CONTEXTS = [
    "privileged: true, allowPrivilegeEscalation: true",
    "allowPrivilegeEscalation: null",
    "capabilities: {add: [IPC_LOCK]}",
    "capabilities: {add: [NET_RAW]}",
    "capabilities: {add: [SYS_CHROOT, AUDIT_WRITE]}",
    "capabilities: {add: [NET_BIND_SERVICE]}",
    "capabilities: null",
    "runAsUser: 0",
    "runAsUser: 1000",
    "runAsNonRoot: false",
    "seccompProfile: {type: Unconfined}",
    "appArmorProfile: {type: Unconfined}",
    "seLinuxOptions: {type: spc_t}",
    "seLinuxOptions: {type: container_t, level: 's0:c1'}",
]
CHANGES = [
    "",
    "hostIPC: true",
    "hostPID: true",
    "hostNetwork: true",
    "hostNetwork: false",
    "volumes: [{name: v, hostPath: {path: /data}}]",
    "volumes: [{name: v, nfs: {server: storage.invalid, path: /}}]",
    "volumes: [{name: v, emptyDir: {medium: Memory}}]",
    "securityContext: {seccompProfile: null}",
    "securityContext: {sysctls: [{name: net.core.somaxconn, value: '1'}]}",
    "securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: '1'}]}",
    "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}]",
    "initContainers: [{name: first, image: a, securityContext: {privileged: true}}]",
    *(f"containers: [{{name: main, securityContext: {{{context}}}}}]" for context in CONTEXTS),
]


@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_the_rule_agrees_with_pod_security_admission(fresh_control_plane, level):
    home = [namespace(level, {POD_SECURITY: level})]
    fresh_control_plane.apply(home)
    wait_for_namespaces(fresh_control_plane, home)
    specs = [merge_pod(yaml.safe_load(RESTRICTED), yaml.safe_load(f"{{{c}}}")) for c in CHANGES]
    pods = [pod_from({"spec": spec}, f"pod-{n}", level) for n, spec in enumerate(specs)]
    done = fresh_control_plane.apply(pods, "--dry-run=server", check=False)
    assert all("violates PodSecurity" in line for line in done.stderr.splitlines())
    judge = beyond_baseline if level == "baseline" else beyond_restricted
    refused = [change for n, change in enumerate(CHANGES) if f'"pod-{n}"' in done.stderr]
    assert refused == [change for change, pod in zip(CHANGES, pods, strict=True) if any(judge(pod))]
    assert 0 < len(refused) < len(CHANGES)
