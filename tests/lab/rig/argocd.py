"""Real Argo CD: its repository server and application controller, with Redis."""

import base64
import json
import os

from tests.cluster.syncing import namespace as namespace_object
from tests.lab.programs import lab_program, module_folder
from tests.lab.rig.api import name_of
from tests.support.control_plane import free_ports, install_crds
from tests.support.install import BIN

APPLICATIONS = "argoproj.io/v1alpha1/applications"
_REFRESH = "argocd.argoproj.io/refresh"


class ArgoCD:
    def __init__(self, api, namespace):
        self.api, self.plane, self.namespace = api, api.plane, namespace
        crds = module_folder("github.com/argoproj/argo-cd/v3") / "manifests" / "crds"
        install_crds(self.plane, sorted(crds.glob("*-crd.yaml")))
        everything = {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        }
        self.plane.apply(
            [
                namespace_object(namespace),
                self._object("v1", "ConfigMap", "argocd-cm"),
                self._object("v1", "Secret", "argocd-secret", stringData={"server.secretkey": "x"}),
                self._object("argoproj.io/v1alpha1", "AppProject", "default", spec=everything),
            ]
        )
        self._start()

    def _object(self, api_version, kind, name, labels=None, **body):
        labels = {"app.kubernetes.io/part-of": "argocd", **(labels or {})}
        metadata = {"name": name, "namespace": self.namespace, "labels": labels}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

    def _start(self):
        redis, repo, repo_metrics, metrics = free_ports(4)
        scratch = self.plane.folder / "argocd"
        scratch.mkdir()
        argocd, servers = lab_program("argocd"), self.plane.servers
        env = {
            # The lab's Helm 3 comes before the Helm 4 of the other tests.
            "PATH": os.pathsep.join([os.path.dirname(argocd), str(BIN), os.environ["PATH"]]),
            "KUBECONFIG": self.plane.kubeconfig,
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            **dict.fromkeys(("HOME", "TMPDIR", "ARGOCD_PLUGINSOCKFILEPATH"), scratch),
            **dict.fromkeys(("ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH"), scratch),
        }
        servers.start("redis", f"--port {redis}", "--save ''", path=lab_program("redis-server"))
        for name, *flags in (
            ("repo-server", "--disable-tls", f"--port={repo}", f"--metrics-port={repo_metrics}"),
            (
                "application-controller",
                *("--repo-server-plaintext", f"--repo-server=127.0.0.1:{repo}"),
                *(f"--namespace={self.namespace}", f"--metrics-port={metrics}"),
            ),
        ):
            own = env | {"ARGOCD_BINARY_NAME": f"argocd-{name}"}
            servers.start(name, *flags, f"--redis=127.0.0.1:{redis}", path=argocd, env=own)

    def register(self, name, plane):
        """What `argocd cluster add --name` leaves on a hub."""
        tls = {"caData": base64.b64encode(plane.certificate.read_bytes()).decode()}
        config = json.dumps({"bearerToken": plane.token, "tlsClientConfig": tls})
        data = {"name": name, "server": plane.url, "config": config}
        labels = {"argocd.argoproj.io/secret-type": "cluster"}
        self.plane.apply([self._object("v1", "Secret", name, labels, stringData=data)])

    def units(self):
        return self.api.list(APPLICATIONS)

    def notify(self):
        """What a push's webhook does."""
        for application in self.units():
            if application["spec"]["source"]["repoURL"].endswith("/config"):
                self.api.annotate(APPLICATIONS, application, {_REFRESH: "normal"})

    def problem(self, application, revision):
        """Why it is not in sync with this commit, or None."""
        status, source = application.get("status", {}), application["spec"]["source"]
        sync, operation = status.get("sync", {}), status.get("operationState", {})
        if errors := [each for each in status.get("conditions", ()) if "Error" in each["type"]]:
            return errors[0]["message"]
        if "operation" in application or operation.get("phase") == "Running":
            return f"is syncing: {operation.get('message')}"
        is_ours = source["repoURL"].endswith("/config")
        if (is_ours and sync.get("revision") != revision) or (
            sync.get("comparedTo", {}).get("source") != source
        ):
            return "has not seen the commit"
        if sync.get("status") != "Synced":
            resources = status.get("resources", ())
            return (
                f"is out of sync in {[r['name'] for r in resources if r.get('status') != 'Synced']}"
            )
        return "is being deleted" if "deletionTimestamp" in application["metadata"] else None

    def problems(self, revision):
        found = {name_of(each): self.problem(each, revision) for each in self.units()}
        return {name: text for name, text in found.items() if text}

    def unhealthy(self, but):
        found = [
            each
            for each in self.units()
            if each["status"]["health"]["status"] != "Healthy" and name_of(each) not in but
        ]
        # A change of status alone does not make Argo CD look again, for three minutes.
        for application in found:
            self.api.annotate(APPLICATIONS, application, {_REFRESH: "normal"})
        return list(map(name_of, found))

    def still_find_their_folders(self, revision):
        ours = [each for each in self.units() if "overlays/" in str(each["spec"]["source"])]
        problems = {name_of(each): str(self.problem(each, revision)) for each in ours}
        return [name for name, text in problems.items() if "path does not exist" not in text]
