"""What changes to the GPU Operator and to its policies do."""

from gpufleet.extension.planning.descriptors import FeatureImpacts
from gpufleet.extension.planning.first_sync import with_whole_spec
from gpufleet.features.gpu.impacts import gpu_driver, install, live, mig, operands, sharing

IMPACTS = FeatureImpacts(
    operators={"gpu": install.OPERATOR_IMPACTS},
    classifiers=(mig.changes, sharing.changes, gpu_driver.changes, operands.changes),
    field_types={"ClusterPolicy": {"spec.migManager.config.default": str}},
    clashes=(operands.clashes, gpu_driver.clashes),
    advertised=(sharing.advertised,),
    labels_nodes=lambda cluster: False,
    node_policies=("NVIDIADriver",),
    leftovers={"gpu-policy": ("nvidiadriver.yaml",)},
    worker_pods={},
    dumped={"ClusterPolicy": live.dumped_policy, "NVIDIADriver": with_whole_spec},
    first_sync=(live.first_sync,),
)
