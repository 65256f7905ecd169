"""Every feature. Their order is that of the components that share a sync wave, and of READMEs.

Code outside this package names none of them.
"""

from gpufleet.extension.descriptors import Features
from gpufleet.features import (
    autoscaling,
    containers,
    efa,
    gpu,
    kueue,
    mpi,
    network,
    nfd,
    nvlink,
    pytorch,
    stable_diffusion,
)

_PACKAGES = (
    *(nfd, gpu, network, efa, autoscaling),
    *(mpi, pytorch, stable_diffusion, containers),
    # These amend the workloads, in this order.
    *(nvlink, kueue),
)
FEATURES = Features(tuple(package.FEATURE for package in _PACKAGES))
