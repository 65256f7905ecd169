"""Every feature. Their order is that of the components that share a sync wave, and of READMEs.

Code outside this package names none of them.
"""

from gpufleet.extension.descriptors import Features
from gpufleet.features import containers, gpu, mpi, network, nfd, stable_diffusion

FEATURES = Features(
    (
        nfd.FEATURE,
        gpu.FEATURE,
        network.FEATURE,
        mpi.FEATURE,
        stable_diffusion.FEATURE,
        containers.FEATURE,
    )
)
