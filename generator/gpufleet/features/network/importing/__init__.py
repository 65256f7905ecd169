"""Imports fabrics, the NIC driver, and the settings of the Network and SR-IOV operators."""

from gpufleet.extension.importing.steps import Importing
from gpufleet.features.network.importing import fabrics, install, patches, rails

IMPORTING = Importing(
    values_files={},
    read=(),
    suggests_openshift=install.suggests_openshift,
    nodes=(rails.read_rails,),
    describe=(fabrics.make_fabrics, fabrics.add_existing_fabrics, install.describe_install),
    kinds=patches.KINDS,
    patch=(),
    ignorable={},
)
