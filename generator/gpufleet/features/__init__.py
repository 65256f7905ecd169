"""Every feature. Their order is that of the components that share a sync wave, and of READMEs.

Code outside this package names none of them.
"""

from gpufleet.extension.descriptors import Features
from gpufleet.features import (
    autoscaling,
    burn_in,
    containers,
    efa,
    gpu,
    kueue,
    monitoring,
    mpi,
    network,
    nfd,
    nvlink,
    pytorch,
    stable_diffusion,
    vllm,
)

_PACKAGES = (
    *(nfd, gpu, network, efa, autoscaling),
    *(mpi, pytorch, stable_diffusion, vllm, containers, burn_in),
    # These amend the workloads, in this order.
    *(nvlink, kueue, monitoring),
)
FEATURES = Features(tuple(package.FEATURE for package in _PACKAGES))
