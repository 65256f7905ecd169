"""Imports pools with their MIG and sharing, the driver, and the GPU Operator's own settings."""

from gpufleet.extension.importing.steps import Importing, KindPatching
from gpufleet.features.gpu import OPERATOR
from gpufleet.features.gpu.importing.configs import read_configs
from gpufleet.features.gpu.importing.drivers import describe_operands, select_driver_nodes
from gpufleet.features.gpu.importing.install import (
    describe_install,
    describe_stack,
    suggests_openshift,
)
from gpufleet.features.gpu.importing.patches import driver_patch, patch_plugin_configs, policy_patch
from gpufleet.features.gpu.importing.policy import chart_values, read_policy
from gpufleet.features.gpu.importing.pools import make_pools
from gpufleet.features.gpu.importing.stand_ins import add_stand_ins

IMPORTING = Importing(
    values_files={OPERATOR.key: chart_values},
    read=(read_policy, read_configs),
    suggests_openshift=suggests_openshift,
    nodes=(describe_stack, add_stand_ins, select_driver_nodes),
    describe=(make_pools, describe_operands, describe_install),
    kinds={
        "ClusterPolicy": KindPatching(policy_patch, only_if_there=False, negotiable=True),
        "NVIDIADriver": KindPatching(driver_patch, only_if_there=True, negotiable=False),
    },
    patch=(patch_plugin_configs,),
    ignorable={
        # The rule goes by fabrics, but a site's NicClusterPolicy can cover every node.
        "peermem-without-nic-driver": (
            "the site runs peermem with a NIC driver of its own",
            "Every node with `peermem` has a NIC driver, also those on no fabric.",
        )
    },
)
