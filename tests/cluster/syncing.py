"""Does to the test control plane what a sync engine, NFD and the MPI operator would."""

from gpufleet.extension.pods import NAME_LABEL
from tests.support.control_plane import wait_until


def namespace(name, labels=None):
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": labels or {}},
    }


def wait_for_namespaces(plane, objects):
    """A namespace admits pods once it has its account, and its quota has been counted."""
    wanted = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "Namespace"}

    def are_ready():
        found = plane.get("serviceaccounts,resourcequotas", "--all-namespaces")
        accounts = {o["metadata"]["namespace"] for o in found if o["metadata"]["name"] == "default"}
        quotas = [obj for obj in found if obj["kind"] == "ResourceQuota"]
        return wanted <= accounts and all("used" in quota.get("status", {}) for quota in quotas)

    wait_until(are_ready, "the namespaces")


def pod_from(template, name, namespace):
    metadata = {**template.get("metadata", {}), "name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def mpi_workers(job):
    role, metadata = job["spec"]["mpiReplicaSpecs"]["Worker"], job["metadata"]
    return [
        pod_from(role["template"], f"{metadata['name']}-worker-{index}", metadata["namespace"])
        for index in range(role["replicas"])
    ]


def volume_for(claim):
    """No provisioner runs here, so the claim is given a volume."""
    metadata, spec = claim["metadata"], claim["spec"]
    name = f"{metadata['namespace']}-{metadata['name']}"
    volume = {
        "capacity": spec["resources"]["requests"],
        "accessModes": spec["accessModes"],
        "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"]},
        "nfs": {"server": "storage.invalid", "path": "/"},
    }
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": volume,
    }


def run_workload(plane, component, pods):
    """Applies a workload, and says how many of its pods are bound once each has its answer."""
    name = component.name.removeprefix("workload-")
    claims = [obj for obj in component.objects if obj["kind"] == "PersistentVolumeClaim"]
    if claims:
        plane.apply([*map(volume_for, claims), *claims])
        for claim in (claim["metadata"] for claim in claims):
            which = [f"--namespace={claim['namespace']}", f"pvc/{claim['name']}"]
            plane.kubectl("wait", "--for=jsonpath={.status.phase}=Bound", *which)
    plane.apply(component.objects)
    for job in (obj for obj in component.objects if obj["kind"] == "MPIJob"):
        refusals = plane.apply(mpi_workers(job), check=False).stderr.splitlines()
        assert all("exceeded quota" in line for line in refusals), refusals
        pods -= len(refusals)

    def answered():
        # Events come first: once a refusal is seen, the pods that were admitted are all there.
        where = ["--all-namespaces", "--field-selector=reason=FailedCreate"]
        events = plane.get("events", *where) if pods else []
        is_refused = any(
            "exceeded quota" in event["message"]
            and event["involvedObject"]["name"].startswith(f"{name}-")
            for event in events
        )
        found = plane.get("pods", "--all-namespaces", f"--selector={NAME_LABEL}={name}")
        has_answer = all(
            pod["spec"].get("nodeName") or pod["status"].get("conditions") for pod in found
        )
        return has_answer and (len(found) == pods or is_refused) and [found]

    (found,) = wait_until(answered, f"the pods of {name}")
    return sum("nodeName" in pod["spec"] for pod in found)
