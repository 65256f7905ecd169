"""Imports fabrics, the NIC driver, and the settings of the Network and SR-IOV operators."""

from gpufleet.extension.importing.steps import Importing, KindPatching
from gpufleet.features.network.importing.fabrics import add_existing_fabrics, make_fabrics
from gpufleet.features.network.importing.install import describe_install, suggests_openshift
from gpufleet.features.network.importing.patches import (
    exact_patch,
    nic_policy_patch,
    sriov_policy_patch,
)
from gpufleet.features.network.importing.rails import read_rails
from gpufleet.kube.kinds import kinds

IMPORTING = Importing(
    values_files={},
    read=(),
    suggests_openshift=suggests_openshift,
    nodes=(read_rails,),
    describe=(make_fabrics, add_existing_fabrics, describe_install),
    kinds={
        "NicClusterPolicy": KindPatching(nic_policy_patch, only_if_there=False, negotiable=False),
        "SriovOperatorConfig": KindPatching(exact_patch, only_if_there=False, negotiable=False),
        "SriovNetworkNodePolicy": KindPatching(
            sriov_policy_patch, only_if_there=True, negotiable=False
        ),
        **dict.fromkeys(
            ("SriovNetworkPoolConfig", *kinds("network"), "IPPool"),
            KindPatching(exact_patch, only_if_there=True, negotiable=False),
        ),
    },
    patch=(),
    ignorable={},
)
