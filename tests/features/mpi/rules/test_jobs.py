"""Patched or carried MPIJobs. The operator has no webhook, so a bad job just never starts."""

from tests.rules.tables import IMAGE, Case, carried, mpi, patch, rule_tests

ROLE = f"replicas: 1, template: {{spec: {{containers: [{{name: c, image: '{IMAGE}'}}]}}}}"
THEIR_MPI = "operators: {mpi: {manage: config}}"


def own_job(keys="runPolicy: {cleanPodPolicy: Running}", name="own", api="kubeflow.org/v2beta1"):
    roles = f"mpiReplicaSpecs: {{Launcher: {{{ROLE}}}, Worker: {{{ROLE}}}}}"
    return carried(api, "MPIJob", f"spec: {{{roles}, {keys}}}", name)


CASES = [
    Case(
        rule="reference-not-in-tree",
        given=[own_job()],
        bad={},
        good=THEIR_MPI,
        at="MPIJob",
        says="needs the MPI operator",
    ),
    Case(
        rule="mpijob-invalid",
        given=[mpi()],
        bad=patch("MPIJob", "spec: {mpiReplicaSpecs: {Launcher: {replicas: 2}}}"),
        good=patch("MPIJob", "spec: {runPolicy: {backoffLimit: 0}}"),
        at="patches.x",
        says="exactly one Launcher",
    ),
    Case(
        rule="mpijob-invalid",
        given=[mpi()],
        bad=patch("MPIJob", "spec: {mpiReplicaSpecs: {Worker: {restartPolicy: Always}}}"),
        good=patch("MPIJob", "spec: {mpiReplicaSpecs: {Worker: {restartPolicy: OnFailure}}}"),
        at="patches.x",
        says="restartPolicy",
    ),
    Case(
        rule="mpijob-invalid",
        given=[THEIR_MPI],
        bad=own_job(name="a" * 55),
        good=own_job(name="a" * 54),
        at="MPIJob",
        says="not a host name",
    ),
    Case(
        rule="mpijob-invalid",
        given=[mpi()],
        bad=own_job(api="kubeflow.org/v1"),
        good=own_job(),
        at="MPIJob",
        says="serves kubeflow.org/v2beta1",
    ),
    Case(
        rule="mpijob-keeps-gpus",
        given=[THEIR_MPI],
        bad=own_job(""),
        good=own_job("runPolicy: {cleanPodPolicy: All}"),
        at="MPIJob",
        says="keep their GPUs",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
