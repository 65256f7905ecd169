"""The keys of `type: deployment` and `type: job`."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from gpufleet.extension.descriptors import MissingKey
from gpufleet.spec import fields as f
from gpufleet.spec import types
from gpufleet.spec.fields import doc


class Probe(f.Section, frozen=True, kw_only=True):
    path: Annotated[
        str,
        f.text(r"/[!-~]*", "a path such as /health", 1024),
        doc("An HTTP path on `port` that answers once the pod can serve."),
    ]
    startup: Annotated[f.Duration, doc("How long a start may take before it is tried again.")] = (
        "10m"
    )


class DeploymentFields(types.Served, frozen=True, kw_only=True):
    port: Annotated[Annotated[int, Meta(ge=1, le=65535)] | None, doc("Adds a Service.")] = None
    probe: Annotated[Probe | None, doc("Sends no traffic to a pod until this answers.")] = None


class JobFields(types.Replicated, frozen=True, kw_only=True):
    run: types.Run = None


def missing_keys(spec: DeploymentFields | JobFields) -> Iterator[MissingKey]:
    if not spec.image:
        yield MissingKey("image", "Add `image`.")
    if isinstance(spec, DeploymentFields) and not spec.port and (spec.expose or spec.probe):
        yield MissingKey("port", "Add `port`.", ("expose" if spec.expose else "probe",))
