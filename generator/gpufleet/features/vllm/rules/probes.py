"""The time that a server's probes leave it to start, also where the user wrote its pod."""

from collections.abc import Iterator

from gpufleet.extension.object_checks import Flaw, checks_containers
from gpufleet.extension.pods import workload_of
from gpufleet.extension.rules import Outcome, warning
from gpufleet.features.vllm.fields import VllmFields
from gpufleet.kube.containers import Container
from gpufleet.kube.objects import dig_map, text

_LEAST_SECONDS = 120
# kubernetes/kubernetes pkg/apis/core/v1/defaults.go, which also replaces a 0.
_DEFAULTS = {"initialDelaySeconds": 0, "periodSeconds": 10, "failureThreshold": 3}

LITTLE_TIME = warning(
    "server-has-little-time",
    reason="vLLM answers no probe until it has fetched, loaded and compiled its model. One that "
    "gives up sooner kills it at every start. The limit of two minutes is gpufleet's own advice.",
    fix="Remove `probe.startup`. In a pod of your own, allow half an hour in a `startupProbe`.",
    source="vllm-project/vllm docs/deployment/k8s.md",
)


@checks_containers(LITTLE_TIME)
def probes_wait_for_the_model(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    fields = container.fields
    key = "startupProbe" if fields.get("startupProbe") else "livenessProbe"
    if not (probe := dig_map(fields, key)):
        return
    workload = workload_of(outcome.cluster, outcome.built.origin(container.obj).path)
    if workload and isinstance(workload.spec, VllmFields) and fields.get("name") == "main":
        # `server-cannot-start` reports one of ours whose liveness probe waits for nothing.
        is_judged = key == "startupProbe" or bool(probe.get("initialDelaySeconds"))
    else:
        is_judged = "vllm-openai" in text(fields, "image")
    delay, period, failures = (
        given if isinstance(given := probe.get(name), int) and given else default
        for name, default in _DEFAULTS.items()
    )
    if is_judged and (seconds := delay + period * failures) < _LEAST_SECONDS:
        yield key.removesuffix("Probe"), f"is killed if vLLM takes over {seconds} seconds to start"
