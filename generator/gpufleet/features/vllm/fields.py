"""The keys of `type: vllm`."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from gpufleet.extension.descriptors import MissingKey
from gpufleet.spec import fields as f
from gpufleet.spec import types
from gpufleet.spec.fields import KUBERNETES, doc
from gpufleet.spec.types.workloads import ModelStorage


class Autoscale(f.Section, frozen=True, kw_only=True):
    max: Annotated[f.Count, doc("The most replicas. The fewest is `replicas`.")]
    prometheus: Annotated[
        f.HttpUrl | None,
        doc("The Prometheus that KEDA asks. OpenShift has its own.", required=KUBERNETES),
    ] = None
    requests: Annotated[f.Count, doc("Running and waiting requests for each replica.")] = 16


class VllmFields(types.Served, frozen=True, kw_only=True):
    model: Annotated[f.ModelName, doc("For `vllm`, a hub id or a folder on a volume.")] = ""
    context: Annotated[
        Annotated[int, Meta(ge=16, le=100_000_000)] | None,
        doc("The most tokens of one request and its answer. Default: the most that fit."),
    ] = None
    token: Annotated[types.SecretKey | None, doc("The hub's token, for a gated model.")] = None
    api_key: Annotated[types.SecretKey | None, doc("The key that clients must send.")] = None
    storage: ModelStorage = None
    autoscale: Annotated[Autoscale | None, doc("Lets KEDA add replicas under load.")] = None

    @property
    def most_pods(self) -> int:
        return self.autoscale.max if self.autoscale else 0

    @property
    def is_local(self) -> bool:
        return self.model.startswith("/")


def missing_keys(spec: VllmFields) -> Iterator[MissingKey]:
    if not spec.model:
        yield MissingKey("model", "Add `model`. `gpufleet explain models` lists some.")
