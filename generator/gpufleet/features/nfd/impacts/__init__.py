"""What changes to NFD and to its rules do."""

from gpufleet.extension.planning.descriptors import FeatureImpacts
from gpufleet.features.nfd.impacts import install, membership

IMPACTS = FeatureImpacts(
    operators={"nfd": install.OPERATOR_IMPACTS},
    classifiers=(membership.changes, install.changes),
    field_types={},
    clashes=(install.clashes,),
    advertised=(),
    labels_nodes=lambda cluster: cluster.configures("nfd"),
    node_policies=(),
    leftovers={"nfd": ()},
    worker_pods={},
    dumped={"NodeFeatureRule": install.dumped_rule},
    first_sync=(install.first_sync,),
)
