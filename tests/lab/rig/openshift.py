"""A stand-in for what OpenShift adds: its kinds, OLM, and the copying of NodeFeatureRules.

A Subscription to NFD or to the SR-IOV operator installs upstream's chart. Any other brings only
its CRDs, since those operators need more of OpenShift, or cannot be had.
"""

import json
import subprocess

from gpufleet.catalog.upstream import crd_files
from gpufleet.features.nfd.build import worker_config
from tests.lab.rig.api import name_of
from tests.lab.rig.sources import chart_folder, helm, network_crds
from tests.support.control_plane import install_crds
from tests.support.programs import mirror_file, program

SUBSCRIPTIONS = "operators.coreos.com/v1alpha1/subscriptions"
RULES = "nfd.k8s-sigs.io/v1alpha1/nodefeaturerules"
_OWN_RULES = "nfd.openshift.io/v1alpha1/nodefeaturerules"


def _crds(*groups):
    return [mirror_file(file.path) for file in crd_files() if file.kinds[0].startswith(groups)]


class OpenShift:
    def __init__(self, api):
        self.api, self.plane = api, api.plane
        groups = ("operators.coreos.com", "route.openshift.io", "security.openshift.io")
        install_crds(self.plane, _crds(*groups))
        role = "system:openshift:scc:privileged"
        self.plane.kubectl("create", "clusterrole", role, "--verb=get", "--resource=pods")
        self._copied = {}

    def tick(self):
        for subscription in self.api.list(SUBSCRIPTIONS):
            if "status" not in subscription:
                self._install(subscription["spec"]["name"], subscription["metadata"]["namespace"])
                status = {
                    "state": "AtLatestKnown",
                    "installedCSV": name_of(subscription),
                    "lastUpdated": subscription["metadata"]["creationTimestamp"],
                }
                self.api.patch(SUBSCRIPTIONS, subscription, {"status": status}, "/status")
        for rule in self.api.watched(_OWN_RULES):
            if self._copied.get(name_of(rule)) != rule["spec"]:
                kind = {"apiVersion": RULES.rpartition("/")[0], "kind": "NodeFeatureRule"}
                self.plane.apply(
                    [{**kind, "metadata": {"name": name_of(rule)}, "spec": rule["spec"]}]
                )
                self._copied[name_of(rule)] = rule["spec"]

    def unsettled(self):
        rules = self.api.list(_OWN_RULES)
        return [
            f"{name_of(r)} is not copied"
            for r in rules
            if self._copied.get(name_of(r)) != r["spec"]
        ]

    def _install(self, package, namespace):
        if package == "nfd":
            worker = {"config": worker_config(), "tolerations": [{"operator": "Exists"}]}
            self._helm("nfd", "node-feature-discovery", namespace, {"worker": worker})
            install_crds(self.plane, _crds("nfd.openshift.io"))
        elif package == "sriov-network-operator":
            pair = self._certificate(f"operator-webhook-service.{namespace}.svc")
            custom = {"enabled": True, "operator": pair, "injector": pair}
            admission = {"enabled": True, "certificates": {"custom": custom}}
            self._helm(
                "sriov", package, namespace, {"operator": {"admissionControllers": admission}}
            )
        else:
            install_crds(
                self.plane, network_crds() if "network" in package else _crds("nvidia.com")
            )

    def _helm(self, key, name, namespace, values):
        file = self.plane.folder / f"{key}-values.json"
        file.write_text(json.dumps(values))
        env = {"KUBECONFIG": self.plane.kubeconfig, "HOME": self.plane.folder}
        helm("install", name, chart_folder(key), "--namespace", namespace, "-f", file, env=env)

    def _certificate(self, host):
        """OpenShift's service CA would issue it."""
        key, certificate = (self.plane.folder / f"webhook.{each}" for each in ("key", "crt"))
        command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        command += ["-subj", "/CN=webhook", "-addext", f"subjectAltName=DNS:{host}"]
        subprocess.run(
            [*command, "-keyout", key, "-out", certificate], capture_output=True, check=True
        )
        text = certificate.read_text()
        return {"caCrt": text, "tlsCrt": text, "tlsKey": key.read_text()}
