"""A spec, and live nodes that start out as the spec wants them."""

import json

from tests.support.nodes import node_list, predicted_nodes
from tests.support.repo import KUBERNETES

AUTOSCALED = {"inference": ["l40s-a", "l40s-b"]}


class Live:
    def __init__(self, repo, name="c", names=None):
        self.repo, self.name = repo, name
        made = predicted_nodes(repo.compiled(name), names)
        self.nodes = {node["metadata"]["name"]: node for node in made}

    def label(self, name, labels):
        """Keys without a slash are under nvidia.com/, and None removes a label."""
        own = self.nodes[name]["metadata"]["labels"]
        own |= {k if "/" in k else f"nvidia.com/{k}": v for k, v in labels.items()}
        for key in [key for key, value in own.items() if value is None]:
            del own[key]

    def unlabel(self, name, *prefixes):
        own = self.nodes[name]["metadata"]["labels"]
        self.label(name, {key: None for key in own if key.startswith(prefixes)})

    def offer(self, name, resources, sections=("allocatable", "capacity")):
        for section in sections:
            self.nodes[name]["status"][section] |= {
                f"nvidia.com/{key}": str(n) for key, n in resources.items()
            }

    def withdraw(self, name, prefix=""):
        """As the kubelet does, leaves the resources at 0."""
        keys = self.nodes[name]["status"]["capacity"]
        own = [key.partition("/")[2] for key in keys if key.startswith(f"nvidia.com/{prefix}")]
        self.offer(name, dict.fromkeys(own, 0))

    def without_driver(self, name):
        self.unlabel(name, "nvidia.com/gpu.", "nvidia.com/cuda.", "nvidia.com/mig.config.state")
        self.unlabel(name, "nvidia.com/mig-")
        self.label(name, {"gpu.present": "true"})
        self.withdraw(name, "gpu")
        self.withdraw(name, "mig")

    def clone(self, source, name):
        self.nodes[name] = json.loads(json.dumps(self.nodes[source]))
        self.nodes[name]["metadata"]["name"] = name

    def run(self, *args, status=None):
        self.repo.write("nodes.json", json.dumps(node_list(list(self.nodes.values())), indent=4))
        dump = self.repo.root / "nodes.json"
        return self.repo.run("drift", self.name, "--nodes", dump, *args, status=status)

    def drift(self):
        result = self.run("--format", "json")
        drift = json.loads(result.stdout)["drift"]
        assert result.exit_code == (1 if drift else 0)
        return drift

    def kinds(self):
        return [(found["node"], found["kind"]) for found in self.drift()]

    def only(self, node, kind):
        """The message, cause and fix of the one difference, which must be this one."""
        drift = self.drift()
        assert [(found["node"], found["kind"]) for found in drift] == [(node, kind)]
        return " | ".join(drift[0][part] for part in ("message", "cause", "fix"))


def mixed_prod(repo):
    return Live(repo.examples("mixed-prod"), "mixed-prod", AUTOSCALED)


def cluster(repo, *layers, **pool):
    return Live(repo.cluster(KUBERNETES, {"pools": {"p": pool}}, *layers))
