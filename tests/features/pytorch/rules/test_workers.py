"""Whether a PyTorch job's workers will meet."""

from tests.rules.tables import SLURM, Case, load, patch, rule_tests, torch

CASES = [
    Case(
        rule="pytorch-workers-never-meet",
        given=[torch()],
        bad=load("command: [torchrun, --standalone, t.py]"),
        good=load("command: [torchrun, t.py, --standalone]"),
        at="workloads.w.command.1",
        says="each node trains alone",
    ),
    Case(
        rule="pytorch-workers-never-meet",
        given=[torch()],
        bad=load("command: [torchrun, --nnodes=1, t.py]"),
        good=load("command: [torchrun, --nnodes=2, t.py]"),
        at="workloads.w.command.1",
        says="--nnodes 1, but has 2 workers",
    ),
    Case(
        rule="pytorch-workers-never-meet",
        given=[torch()],
        bad=load("command: [torchrun, --node_rank, '0', t.py]"),
        good=load("command: [torchrun, --max-restarts, '0', t.py]"),
        at="workloads.w.command.1",
        says="the same --node",
    ),
    Case(
        rule="pytorch-workers-never-meet",
        given=[torch()],
        bad=load("command: [torchrun, --master-addr=localhost, t.py]"),
        good=load("command: [torchrun, --master-port=1234, t.py]"),
        at="workloads.w.command.1",
        says="on its own node",
    ),
    Case(
        rule="pytorch-workers-never-meet",
        given=[torch()],
        bad=load("env: {PET_NODE_RANK: '0'}"),
        good=load("env: {PET_MAX_RESTARTS: '0'}"),
        at="workloads.w.env.PET_NODE_RANK",
        says="the same PET_NODE_RANK",
    ),
    Case(
        rule="pytorch-workers-never-meet",
        given=[torch()],
        bad=load("pod: {subdomain: other}"),
        good=load("pod: {subdomain: w}"),
        at="workloads.w.pod",
        says="gives no name",
    ),
    Case(
        rule="pytorch-workers-never-meet",
        given=[torch()],
        bad=patch("Job", "spec: {completionMode: NonIndexed}"),
        good=patch("Job", "spec: {backoffLimit: 1}"),
        at="patches.x",
        says="is not Indexed",
    ),
    Case(
        rule="pytorch-workers-never-meet",
        given=[SLURM, torch("image: null")],
        bad=load("command: [torchrun, --standalone, t.py]"),
        good=load("command: [torchrun, --no-python, t.py]"),
        at="workloads.w.command",
        says="each node trains alone",
    ),
    Case(
        rule="pytorch-without-torchrun",
        given=[torch()],
        bad=load("command: [python3, t.py]"),
        good=load("command: [python3, -m, torch.distributed.run, t.py]"),
        at="workloads.w.command",
        says="does not use torchrun",
    ),
    Case(
        rule="name-too-long",
        given=[],
        bad=torch(name="w" * 53),
        good=torch(name="w" * 52),
        at="workloads.wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww",
        says="the last worker's host name",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
