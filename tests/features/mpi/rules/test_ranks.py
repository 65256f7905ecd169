"""Final MPIJobs: their users, gangs, commands and ranks."""

from tests.rules.tables import (
    SEVEN,
    SLICED,
    Case,
    carried,
    main,
    mpi,
    ops,
    own_mpi_job,
    patch,
    rule_tests,
)

CASES = [
    Case(
        rule="mpi-user-not-root",
        given=[mpi()],
        bad=ops(
            "MPIJob",
            "/spec/mpiReplicaSpecs/Launcher/template/spec/containers/0/securityContext/runAsUser",
            "1000",
        ),
        good={},
        at="patches.x",
        says="Launcher as user 1000",
    ),
    Case(
        rule="mpi-user-not-root",
        given=[mpi(), main("securityContext: {runAsUser: 1000}")],
        bad={},
        good=patch("MPIJob", "spec: {sshAuthMountPath: /home/mpiuser/.ssh}"),
        at="workloads.w.pod",
        says="Worker as user 1000",
    ),
    Case(
        rule="mpi-gang-waits-for-launcher",
        given=[mpi("pod: {schedulerName: volcano}")],
        bad=patch("MPIJob", "spec: {runPolicy: {schedulingPolicy: {queue: a}}}"),
        good=patch("MPIJob", "spec: {runPolicy: {schedulingPolicy: {minAvailable: 2}}}"),
        at="patches.x",
        says="a gang of 3 pods",
    ),
    Case(
        rule="mpi-gang-waits-for-launcher",
        given=[mpi("annotations: {scheduling.k8s.io/group-name: own}")],
        bad=carried(
            "scheduling.volcano.sh/v1beta1", "PodGroup", "spec: {minMember: 3}", namespace="w"
        ),
        good=carried(
            "scheduling.volcano.sh/v1beta1", "PodGroup", "spec: {minMember: 2}", namespace="w"
        ),
        at="workloads.w",
        says="a gang of 3 pods",
    ),
    Case(
        rule="mpi-scheduler-may-gang",
        given=[mpi("pod: {schedulerName: volcano}")],
        bad={},
        good=patch("MPIJob", "spec: {launcherCreationPolicy: AtStartup}"),
        at="workloads.w.pod",
        says="volcano may hold",
    ),
    Case(
        rule="mpi-pod-misses-the-ranks",
        given=[mpi()],
        bad=ops(
            "MPIJob", "/spec/mpiReplicaSpecs/Worker/template/spec/containers/0/command", "[train]"
        ),
        good=ops(
            "MPIJob",
            "/spec/mpiReplicaSpecs/Worker/template/spec/containers/0/command",
            "[/usr/sbin/sshd, -De]",
        ),
        at="patches.x",
        says="`command` would not reach",
    ),
    Case(
        rule="mpi-pod-misses-the-ranks",
        given=[],
        bad=own_mpi_job(worker="command: [python3, train.py]"),
        good=own_mpi_job(worker="command: [/start.sh]"),
        at="MPIJob",
        says="python3 instead of sshd",
    ),
    Case(
        rule="mpirun-given-twice",
        given=[mpi()],
        bad=ops("MPIJob", "/spec/mpiReplicaSpecs/Worker/replicas", "1", "replace"),
        good={},
        at="patches.x",
        says="8 ranks on 4 slots",
    ),
    Case(
        rule="mpirun-given-twice",
        given=[],
        bad=own_mpi_job(ranks=4),
        good=own_mpi_job(),
        at="MPIJob",
        says="4 ranks on 2 slots",
    ),
    Case(
        rule="mpi-on-shared-gpus",
        given=[*own_mpi_job()],
        bad=SLICED,
        good={},
        at="MPIJob",
        says="on shared GPUs",
    ),
    Case(
        rule="mpi-on-mig",
        given=[],
        bad=[SEVEN, *own_mpi_job(resource="nvidia.com/mig-1g.5gb")],
        good=own_mpi_job(),
        at="MPIJob",
        says="1g.5gb instances",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
