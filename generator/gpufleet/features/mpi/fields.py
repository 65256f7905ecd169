"""The keys of `type: mpi`."""

from collections.abc import Iterator
from typing import Annotated

from gpufleet.extension.descriptors import MissingKey
from gpufleet.spec import types
from gpufleet.spec.fields import doc


class MpiFields(types.Distributed, frozen=True, kw_only=True):
    mpirun_args: Annotated[list[str], doc("More arguments for `mpirun`.")] = []
    min_bandwidth: types.MinBandwidth = None


def missing_keys(spec: MpiFields) -> Iterator[MissingKey]:
    if spec.command and not spec.image:
        yield MissingKey("image", "Add `image`.")
    if spec.image and not spec.command:
        fix = "Add the program that each rank runs, or remove `image` for the NCCL test."
        yield MissingKey("command", fix)
