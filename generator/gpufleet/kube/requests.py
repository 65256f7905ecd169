"""What a container or a pod requests of its node."""

from collections import Counter
from typing import Any

from gpufleet.kube.objects import dig_map, dig_maps
from gpufleet.kube.quantities import amount


def amounts(resources: dict[str, Any]) -> dict[str, int]:
    parsed = {
        name: amount(str(value), 1000 if name == "cpu" else 1)
        for name, value in resources.items()
        if "/" in name or name in ("cpu", "memory")
    }
    return {name: n for name, n in parsed.items() if n is not None}


def container_requests(container: dict[str, Any]) -> Counter[str]:
    """A limit stands for a request that is left out."""
    resources = dig_map(container, "resources")
    return +Counter(amounts(dig_map(resources, "limits") | dig_map(resources, "requests")))


def pod_requests(template: dict[str, Any]) -> dict[str, int]:
    """As the scheduler counts: containers add up, and init containers run one at a time."""
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in dig_maps(template, "spec", "initContainers"):
        if container.get("restartPolicy") == "Always":
            sidecars += container_requests(container)
        else:
            starting |= sidecars + container_requests(container)
    running = sum(map(container_requests, dig_maps(template, "spec", "containers")), sidecars)
    whole_pod = amounts(dig_map(template, "spec", "resources", "requests"))
    return dict(running | starting | Counter(whole_pod))
