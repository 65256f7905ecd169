"""The keys of `type: pytorch`."""

from collections.abc import Iterator

from gpufleet.extension.descriptors import MissingKey
from gpufleet.spec import types


class PytorchFields(types.Distributed, frozen=True, kw_only=True):
    pass


def missing_keys(spec: PytorchFields) -> Iterator[MissingKey]:
    if not spec.image:
        yield MissingKey("image", "Add `image`.")
