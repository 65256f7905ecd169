"""Jobs on cards that NVLink joins."""

from tests.rules.tables import (
    RACKS,
    SLURM,
    Case,
    carried,
    load,
    machine,
    main,
    mpi,
    ops,
    own_mpi_job,
    patch,
    pool,
    rule_tests,
    torch,
)

LAUNCHER_CLAIMS = "/spec/mpiReplicaSpecs/Launcher/template/spec/resourceClaims"


def own_template(name):
    return carried("resource.k8s.io/v1", "ResourceClaimTemplate", "spec: {spec: {}}", name, "w")


CASES = [
    Case(
        rule="nvlink-not-set-up",
        given=[RACKS, mpi()],
        bad=pool("nvlinkNodes: null"),
        good={},
        at="workloads.w",
        says="cannot use NVLink between the nodes of pool p",
    ),
    Case(
        rule="nvlink-not-set-up",
        given=[machine("gb200-nvl72-tray"), torch()],
        bad={},
        good=load("nvlink: false"),
        at="workloads.w",
        says="cannot use NVLink",
    ),
    Case(
        rule="nvlink-not-set-up",
        given=[machine("gb200-nvl72-tray"), mpi()],
        bad={},
        good=load("env: {NCCL_MNNVL_ENABLE: '0'}"),
        at="workloads.w",
        says="cannot use NVLink",
    ),
    Case(
        rule="nvlink-not-set-up",
        given=[*own_mpi_job()],
        bad=machine("gb200-nvl72-tray"),
        good={},
        at="MPIJob",
        says="so NCCL will fail",
    ),
    Case(
        rule="nvlink-not-set-up",
        given=[SLURM, pool("gpu: gb200"), torch("image: null")],
        bad={},
        good=load("env: {NCCL_MNNVL_ENABLE: '1'}"),
        at="workloads.w",
        says="does not use NVLink",
    ),
    Case(
        rule="nvlink-wastes-gpus",
        given=[RACKS, torch("gpus: 2")],
        bad={},
        good=load("workers: 1"),
        at="workloads.w.gpus",
        says="2 of its 4 GPUs",
        fix="`gpus: 4`",
    ),
    Case(
        rule="nvlink-claim-broken",
        given=[RACKS, torch()],
        bad=patch("ComputeDomain", "remove"),
        good={},
        at="workloads.w",
        says="0 ComputeDomains",
    ),
    Case(
        rule="nvlink-claim-broken",
        given=[RACKS, torch()],
        bad=patch("ComputeDomain", "spec: {numNodes: null}"),
        good=patch("ComputeDomain", "spec: {numNodes: 2}"),
        at="patches.x",
        says="lacks `numNodes`",
    ),
    Case(
        rule="nvlink-claim-broken",
        given=[RACKS, torch()],
        bad=main("resources: {claims: [{name: other}]}"),
        good=main("workingDir: /a"),
        at="workloads.w.pod",
        says="which its pod does not list",
    ),
    Case(
        rule="nvlink-claim-broken",
        given=[RACKS, torch()],
        bad=own_template("w-channel"),
        good=own_template("mine"),
        at="ResourceClaimTemplate",
        says="takes the name w-channel",
    ),
    Case(
        rule="nvlink-claim-broken",
        given=[RACKS, mpi()],
        bad=ops("MPIJob", LAUNCHER_CLAIMS, "[{name: c, resourceClaimTemplateName: w-channel}]"),
        good={},
        at="patches.x",
        says="a launcher that claims a channel",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
