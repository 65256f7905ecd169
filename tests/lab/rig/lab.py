"""One cluster, the engine that syncs it, and the config repository that it syncs from."""

import json
import os
import re
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from copy import copy
from itertools import count

from gpufleet.kube.objects import identity
from gpufleet.model.pools import POOL_LABEL
from gpufleet.platforms.kubernetes.engines import engine_namespace
from tests.lab.rig import settling
from tests.lab.rig.api import Api, labels_of, name_of
from tests.lab.rig.argocd import ArgoCD
from tests.lab.rig.containers import Containers, lay_out_gpu_operator
from tests.lab.rig.flux import Flux
from tests.lab.rig.kubelet import NODES, Kubelet
from tests.lab.rig.machines import NodeAgents, machines_of
from tests.lab.rig.openshift import RULES, OpenShift
from tests.lab.rig.oracle import Outcome
from tests.lab.rig.sources import serving
from tests.lab.rig.sriov_daemon import SriovDaemons
from tests.lab.rig.storage import Provisioner
from tests.support.control_plane import as_stream, running_control_plane
from tests.support.history import History, git
from tests.support.repo import spec

TIMEOUT = 600
# `ArgoCD.register` does what `argocd cluster add` would.
_STAND_INS = 'oc() { kubectl "$@"; }; argocd() { :; }'


@contextmanager
def running_lab(folder, *layers, name="c", more_nodes=None):
    """An empty cluster for the spec of these layers, which is committed but not bootstrapped."""
    lay_out_gpu_operator()
    with ExitStack() as stack:

        def start_plane(role):
            (folder / role).mkdir()
            api = Api(stack.enter_context(running_control_plane(folder / role, crds=False)))
            stack.callback(api.closed.set)
            return api

        url = stack.enter_context(serving(folder / "sources"))
        lab = Lab(History(folder / "sources" / "config"), name, spec(*layers), url)
        lab.start(start_plane, more_nodes)
        stack.callback(lab.stop)
        yield lab


class Lab:
    def __init__(self, repo, name, wanted, url):
        self.repo, self.name = repo, name
        charts = {"repo": f"{url}/charts"} if wanted["platform"] == "kubernetes" else None
        operators = {"nfd": charts, "gpu": charts, "network": charts}
        operators |= {"kueue": charts} if "tenants" in wanted else {}
        operators["mpi"] = {"repo": f"{url}/mpi-operator"}
        # Each commit's spec.
        self.specs = [spec(wanted, {"gitops": {"repo": f"{url}/config"}, "operators": operators})]
        self.repo.cluster(self.specs[-1], name=name).commit()
        self._marks, self._failures, self._stopping = count(), [], threading.Event()

    def start(self, start_plane, more_nodes):
        cluster = self.cluster
        self.api = start_plane("cluster")
        self.plane = self.api.plane
        self.engine_api = start_plane("hub") if cluster.spec.gitops.hub else self.api
        engine = {"argocd": ArgoCD, "flux": Flux}[cluster.spec.gitops.engine]
        self.engine = engine(self.engine_api, engine_namespace(cluster))
        machines = machines_of(cluster, more_nodes)
        self.plane.create_nodes([machine.node() for machine in machines])
        self.kubelet = Kubelet(self.api, Containers(self.api))
        self.agents = NodeAgents(self.api, self.kubelet, machines)
        self._expect()
        self.sriov = SriovDaemons(self.api, self.kubelet, machines)
        self.openshift = OpenShift(self.api) if cluster.is_openshift else None
        groups = [[self.kubelet, self.agents, self.sriov, Provisioner(self.api)]]
        groups += [[self.openshift]] if self.openshift else []
        self._threads = [threading.Thread(target=self._tick, args=[each]) for each in groups]
        for thread in self._threads:
            thread.start()

    def _expect(self):
        objects = self.repo.objects(self.name)
        self._units = {*objects.names("Application"), *objects.names("Kustomization")}
        self.agents.pools = self.cluster.pools

    def _tick(self, stand_ins):
        try:
            while not self._stopping.wait(0.1):
                for stand_in in stand_ins:
                    stand_in.tick()
        except Exception as error:
            self._failures.append(error)

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    @property
    def cluster(self):
        return self.repo.compiled(self.name).outcome.cluster

    @property
    def revision(self):
        return git(self.repo.root, "rev-parse", "HEAD").strip()

    def shell(self, script, folder=".", **variables):
        """Runs commands as an administrator of the engine's cluster would."""
        plane = self.engine_api.plane
        env = {**os.environ, **variables, "KUBECONFIG": plane.kubeconfig, "HOME": plane.folder}
        command = ["sh", "-euc", script]
        done = subprocess.run(command, cwd=self.repo.root / folder, env=env, capture_output=True)
        assert done.returncode == 0, f"{script}\n{done.stderr.decode()}"

    def bootstrap(self, folder=None):
        """Runs the commands of the cluster's README, and waits until all is synced."""
        folder = f"overlays/{folder or self.name}"
        readme = (self.repo.root / folder / "README.md").read_text()
        scripts = re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)
        assert scripts
        for script in scripts:
            # This optional step edits an object of OpenShift GitOps, which does not run here.
            if "patch argocd" not in script:
                self.shell(f"{_STAND_INS}\n{script}", folder)
        self.settle()
        return self

    def wait(self, reasons):
        """Calls `reasons` until it yields none."""
        deadline = time.monotonic() + TIMEOUT
        while found := list(reasons()):
            if self._failures:
                raise self._failures[0]
            for api in (self.api, self.engine_api):
                api.plane.servers.assert_running()
            if time.monotonic() > deadline:
                raise TimeoutError(f"see the logs in {self.plane.folder}:\n" + "\n".join(found))
            time.sleep(0.3)

    def out_of_sync(self):
        problems = self.engine.problems(self.revision)
        present = set(map(name_of, self.engine.units()))
        problems |= dict.fromkeys(self._units - present, "is missing")
        return [f"{name} {problem}" for name, problem in problems.items()]

    def wait_until_healthy(self, but=()):
        self.wait(lambda: (f"{name} is unhealthy" for name in self.engine.unhealthy(but)))

    def settle(self):
        """Waits until the commit is synced, and then until a whole round finds nothing moving."""
        self.wait(self.out_of_sync)
        self._wait_for_nfd()
        self.wait(self._unsettled)
        before = None
        while before != (before := self._activity()):
            self._wait_for_nfd()
            self.wait(self._unsettled)

    def _activity(self):
        runs = list(self.kubelet.runs.values())
        return len(runs), sum(run.is_running for run in runs)

    def _unsettled(self):
        containers = self.kubelet.containers
        if "gpu-operator" in containers.pods and (waiting := list(settling.drivers(self.api))):
            settling.wake_operator(self.api)
            yield from waiting
            return
        yield from settling.busy_controllers(containers)
        yield from settling.pods(self.api)
        yield from self.sriov.unsettled()
        yield from self.openshift.unsettled() if self.openshift else ()
        yield from self.out_of_sync()

    def _wait_for_nfd(self):
        """A rule of our own changes. Once the nodes show that, they show every earlier change."""
        # A label would wake the GPU Operator.
        mark = {"lab.example.com/mark": str(next(self._marks))}
        rule = {"apiVersion": RULES.rpartition("/")[0], "kind": "NodeFeatureRule"}
        rule |= {"metadata": {"name": "z"}, "spec": {"rules": [{"name": "z", "annotations": mark}]}}
        if not self.api.create(RULES, rule):
            self.api.patch(RULES, rule, {"spec": rule["spec"]})
        self.wait(
            lambda: (
                f"NFD has not seen {name_of(node)}"
                for node in self.api.watched(NODES)
                if not mark.items() <= node["metadata"]["annotations"].items()
            )
        )

    def existing(self, objects):
        """Those of the objects that are on the cluster, or on its hub."""
        found = set()
        for plane in {self.plane, self.engine_api.plane} if objects else ():
            # It fails for a kind that this server lacks, and still prints the rest.
            query = ["get", "--filename=-", "--ignore-not-found", "--output=json"]
            text = plane.kubectl(*query, stdin=as_stream(objects), check=False).stdout
            answer = json.loads(text or '{"items": []}')
            found |= set(map(identity, answer.get("items", [answer])))
        return [obj for obj in objects if identity(obj) in found]

    def commit(self, wanted):
        """Commits a whole spec, and gives the plan that its reviewer saw."""
        self.specs.append(wanted)
        plan = self.repo.cluster(wanted, name=self.name).plan(self.name)
        self.repo.commit()
        self._expect()
        self.engine.notify()
        return plan

    def edit(self, *layers, by_hand=None):
        return self._observed(spec(self.specs[-1], *layers), by_hand)

    def revert(self):
        return self._observed(self.specs[-2])

    def _observed(self, wanted, by_hand=None):
        """`by_hand` is what a person does once the commit is synced."""
        before, start = self.repo.objects(self.name), time.monotonic()
        self.kubelet.cordons, in_pools = set(), self._nodes_in_pools()
        plan = self.commit(wanted)
        if by_hand:
            self.settle()
            by_hand()
        self.settle()
        in_git = set(map(identity, self.repo.objects(self.name)))
        left = [obj for obj in before if identity(obj) not in in_git]
        runs = [copy(run) for run in list(self.kubelet.runs.values())]
        cordons, in_pools = set(self.kubelet.cordons), in_pools | self._nodes_in_pools()
        return Outcome(plan, start, runs, left, self.existing(left), cordons, in_pools)

    def _nodes_in_pools(self):
        return {name_of(node) for node in self.api.list(NODES) if POOL_LABEL in labels_of(node)}
