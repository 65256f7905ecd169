"""Imports pools with their MIG and sharing, the driver, and the GPU Operator's own settings."""

from gpufleet.extension.importing.steps import Importing, KindPatching
from gpufleet.features.gpu import OPERATOR
from gpufleet.features.gpu.importing import configs, drivers, install, patches, policy, pools
from gpufleet.features.gpu.importing.stand_ins import add_stand_ins

IMPORTING = Importing(
    values_files={OPERATOR.key: policy.chart_values},
    read=(policy.read_policy, configs.read_configs),
    suggests_openshift=install.suggests_openshift,
    nodes=(install.describe_stack, add_stand_ins, drivers.select_driver_nodes),
    describe=(pools.make_pools, drivers.describe_operands, install.describe_install),
    kinds={
        "ClusterPolicy": KindPatching(patches.policy_patch, only_if_there=False, negotiable=True),
        "NVIDIADriver": KindPatching(patches.driver_patch, only_if_there=True, negotiable=False),
    },
    patch=(patches.patch_plugin_configs,),
    ignorable={
        # The rule goes by fabrics, but a site's NicClusterPolicy can cover every node.
        "peermem-without-nic-driver": (
            "the site runs peermem with a NIC driver of its own",
            "Every node with `peermem` has a NIC driver, also those on no fabric.",
        )
    },
)
