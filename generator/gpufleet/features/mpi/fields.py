"""The keys of `type: mpi`."""

from collections.abc import Iterator
from typing import Annotated

from gpufleet.extension.descriptors import MissingKey
from gpufleet.spec import types
from gpufleet.spec.fields import doc


class WithMpiJobs(types.Workload, frozen=True, kw_only=True):
    """For another type, which makes MPIJobs when it has a `fabric`."""


def needs_the_operator(spec: types.Workload) -> bool:
    return isinstance(spec, MpiFields) or (isinstance(spec, WithMpiJobs) and bool(spec.fabric))


class MpiFields(types.Distributed, frozen=True, kw_only=True):
    mpirun_args: Annotated[list[str], doc("More arguments for `mpirun`.")] = []
    min_bandwidth: types.MinBandwidth = None


def missing_keys(spec: MpiFields) -> Iterator[MissingKey]:
    if spec.command and not spec.image:
        yield MissingKey("image", "Add `image`.")
    if spec.image and not spec.command:
        fix = "Add the program that each rank runs, or remove `image` for the NCCL test."
        yield MissingKey("command", fix)
