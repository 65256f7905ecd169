"""`guaranteed` and `borrow`: tenants share the pools through Kueue."""

from gpufleet.extension import descriptors
from gpufleet.features.kueue import install, queueing, queues
from gpufleet.spec import types

CERT_MANAGER = descriptors.Operator(
    key="certManager",
    title="cert-manager operator",
    names=("openshift-cert-manager-operator",),
    needed=install.needs_cert_manager,
    settings=types.PackagedOperator,
    description="cert-manager, which Kueue needs on OpenShift. If you have it, use `manage: none`.",
    install=install.install_cert_manager,
    waits_for=(descriptors.NAMESPACES,),
    after=(),
    compiles_driver=None,
)
OPERATOR = descriptors.Operator(
    key="kueue",
    title="Kueue",
    names=("kueue", "kueue-operator"),
    needed=install.is_needed,
    settings=types.PackagedOperator,
    description="Kueue, for tenants that have `guaranteed` or `borrow`.",
    install=install.install,
    waits_for=(descriptors.NAMESPACES, CERT_MANAGER.component),
    after=(),
    compiles_driver=None,
)
# On OpenShift the queues' CRDs appear only once this is applied, so it needs a unit of its own.
SETTINGS = descriptors.FeatureComponent(
    name="kueue-config",
    build=install.openshift_settings,
    path=("operators", OPERATOR.key),
    waits_for=(OPERATOR.component,),
    after=(),
    awaited_by="none",
    hashed_kinds=(),
    base=lambda objects: [],
)
QUEUES = descriptors.FeatureComponent(
    name=queues.COMPONENT,
    build=queues.queue_objects,
    path=("tenants",),
    waits_for=(descriptors.NAMESPACES, OPERATOR.component, SETTINGS.name),
    after=(),
    awaited_by="none",
    hashed_kinds=(),
    base=lambda objects: [],
)
FEATURE = descriptors.Feature(
    package=__name__,
    operators=(CERT_MANAGER, OPERATOR),
    components=(SETTINGS, QUEUES),
    custom_resources=(),
    workload_types=(),
    prerequisites=install.prerequisites,
    amendments={"built": queueing.queue_workloads, "final": queueing.tell_capacity},
    parts=("rules", "impacts"),
)
