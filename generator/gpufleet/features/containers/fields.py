"""The keys of `type: deployment` and `type: job`."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from gpufleet.extension.descriptors import MissingKey
from gpufleet.spec import types
from gpufleet.spec.fields import doc


class DeploymentFields(types.Served, frozen=True, kw_only=True):
    port: Annotated[Annotated[int, Meta(ge=1, le=65535)] | None, doc("Adds a Service.")] = None


class JobFields(types.Replicated, frozen=True, kw_only=True):
    run: types.Run = None


def missing_keys(spec: DeploymentFields | JobFields) -> Iterator[MissingKey]:
    if not spec.image:
        yield MissingKey("image", "Add `image`.")
    if isinstance(spec, DeploymentFields) and not spec.port and (spec.expose or spec.probe):
        yield MissingKey("port", "Add `port`.", ("expose" if spec.expose else "probe",))
    if isinstance(spec, DeploymentFields) and spec.probe and not spec.probe.path:
        yield MissingKey("path", "Add `path`, such as /health.", ("probe",))
