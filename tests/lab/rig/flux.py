"""Real Flux: its source, kustomize and Helm controllers."""

import time

from tests.cluster.syncing import namespace as namespace_object
from tests.lab.programs import lab_program, module_folder
from tests.lab.rig.api import condition, name_of
from tests.support.control_plane import free_ports, install_crds

KUSTOMIZATIONS = "kustomize.toolkit.fluxcd.io/v1/kustomizations"
RELEASES = "helm.toolkit.fluxcd.io/v2/helmreleases"
REPOSITORIES = "source.toolkit.fluxcd.io/v1/gitrepositories"
_CONTROLLERS = ("source-controller", "kustomize-controller", "helm-controller")


class Flux:
    def __init__(self, api, namespace):
        self.api, plane = api, api.plane
        modules = [module_folder(f"github.com/fluxcd/{name}") for name in _CONTROLLERS]
        install_crds(plane, [crd for each in modules for crd in each.glob("config/crd/bases/*")])
        plane.apply([namespace_object(namespace)])
        scratch = plane.folder / "flux"
        (scratch / "artifacts").mkdir(parents=True)
        storage = f"127.0.0.1:{free_ports(1)[0]}"
        env = {"KUBECONFIG": plane.kubeconfig, "HOME": scratch, "TMPDIR": scratch}
        for name in _CONTROLLERS:
            flags = ["--metrics-addr=0", "--health-addr=0", "--requeue-dependency=1s"]
            if name == "source-controller":
                flags += [f"--storage-path={scratch / 'artifacts'}", f"--storage-addr={storage}"]
                flags += [f"--storage-adv-addr={storage}"]
            plane.servers.start(name, *flags, path=lab_program(name), env=env)

    def units(self):
        return self.api.list(KUSTOMIZATIONS)

    def notify(self):
        """What a push's webhook does."""
        for repository in self.api.list(REPOSITORIES):
            request = {"reconcile.fluxcd.io/requestedAt": str(time.time())}
            self.api.annotate(REPOSITORIES, repository, request)

    def problem(self, unit, revision):
        """Why it is not in sync with this commit, or None."""
        ready, status = condition(unit, "Ready"), unit.get("status", {})
        if ready.get("status") != "True":
            return ready.get("message", "is new")
        is_ours = unit["spec"].get("path", "").startswith("./overlays/")
        if status["observedGeneration"] != unit["metadata"]["generation"] or (
            is_ours and not status["lastAppliedRevision"].endswith(revision)
        ):
            return "has not seen the commit"
        return "is being deleted" if "deletionTimestamp" in unit["metadata"] else None

    def problems(self, revision):
        units = self.units() + self.api.list(RELEASES)
        found = {name_of(each): self.problem(each, revision) for each in units}
        return {name: text for name, text in found.items() if text}

    def unhealthy(self, but):
        """Flux judges only the operators' installs, and those are among its `problems`."""
        return []

    def still_find_their_folders(self, revision):
        """Those that depend on another never get as far as looking."""
        first = [each for each in self.units() if "dependsOn" not in each["spec"]]
        ours = [each for each in first if each["spec"]["path"].startswith("./overlays/")]
        problems = {name_of(each): str(self.problem(each, revision)) for each in ours}
        return [name for name, text in problems.items() if "path not found" not in text]
