"""A node's labels against its pool's."""

from gpufleet.extension.drifting import DriftChecks
from gpufleet.features.nfd.drift.labels import label_differences, undiscovered
from gpufleet.features.nfd.drift.membership import in_no_pool

CHECKS = DriftChecks(
    node_fault=undiscovered, differences=label_differences, draining=None, in_no_pool=in_no_pool
)
