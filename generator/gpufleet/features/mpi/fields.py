"""The keys of `type: mpi`."""

from collections.abc import Iterator
from typing import Annotated

from gpufleet.extension.descriptors import MissingKey
from gpufleet.spec import fields as f
from gpufleet.spec import types
from gpufleet.spec.fields import doc


class MpiFields(types.Workload, frozen=True, kw_only=True):
    run: types.Run = None
    workers: Annotated[f.Count, doc("Worker pods.")] = 1
    mpirun_args: Annotated[list[str], doc("More arguments for `mpirun`.")] = []
    gpu_direct: Annotated[bool, doc("`false` keeps RDMA but copies through host memory.")] = True


def missing_keys(spec: MpiFields) -> Iterator[MissingKey]:
    if spec.command and not spec.image:
        yield MissingKey("image", "Add `image`.")
    if spec.image and not spec.command:
        fix = "Add the program that each rank runs, or remove `image` for the NCCL test."
        yield MissingKey("command", fix)
