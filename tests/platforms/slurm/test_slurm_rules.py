"""Each Slurm rule: a mistake with its place and words, and the nearest spec that is fine."""

from typing import NamedTuple

import pytest

from tests.support.marked import only_finding

BASE = """\
apiVersion: gpufleet/v1
platform: slurm
version: "24.05"
pools:
  p:
    nodes: n1
    gpu: a100-sxm4-40gb
    gpusPerNode: 2
    cpus: 16
    memory: 66Gi
"""
MPS = "    sharing: {mode: mps, replicas: 4}\n"
SHARDS = MPS.replace("mps", "time-slicing")
MIG = "    mig: [{profiles: {3g.20gb: 2}}]\n"
JOB = "workloads:\n  j:\n    type: job\n    command: [train]\n"
OTHER = "  q:\n    nodes: n2\n    gpu: t4\n    gpusPerNode: 1\n    cpus: 4\n    memory: 15Gi\n"
TENANT = "tenants:\n  t:\n    groups: [ml]\n"
MANY = BASE.replace("n1", "n[1-501]") + JOB


class Edit(NamedTuple):
    """A spec that is fine, the edit that breaks it, and a part of the message."""

    rule: str
    fine: str
    old: str
    new: str
    says: str


CASES = [
    Edit(
        rule="slurm-version-not-supported",
        fine=BASE.replace("24.", "22."),
        old="22.05",
        new="21.08",
        says="not 21.08",
    ),
    Edit(
        rule="slurm-version-not-supported",
        fine=BASE.replace("24.05", "23.02"),
        old="23.",
        new="24.",
        says="no release",
    ),
    Edit(
        rule="slurm-reserved-name",
        fine=BASE.replace(" p:", " defaults:"),
        old="defaults",
        new="default",
        says="partition",
    ),
    Edit(
        rule="slurm-reserved-name",
        fine=BASE.replace("n1", "ALL1"),
        old="ALL1",
        new="ALL",
        says="node cannot be called",
    ),
    Edit(
        rule="slurm-reserved-name",
        fine=BASE + TENANT,
        old="[ml]",
        new="[ml, All]",
        says="All for every user",
    ),
    Edit(
        rule="slurm-group-invalid",
        fine=BASE + TENANT,
        old="[ml]",
        new="[ml Default=YES]",
        says='"ml Default=YES" is not',
    ),
    Edit(
        rule="slurm-group-invalid",
        fine=BASE + TENANT,
        old="[ml]",
        new="['ml,ops']",
        says='"ml,ops" is not',
    ),
    Edit(
        rule="slurm-group-invalid",
        fine=BASE + TENANT.replace("ml", "m_l@ad.example"),
        old="@",
        new="#",
        says="group's",
    ),
    Edit(
        rule="slurm-tenant-without-groups",
        fine=BASE + TENANT,
        old="  t:",
        new="  u: {}  # <-\n  t:",
        says="u has no groups",
    ),
    Edit(
        rule="slurm-invalid-amount",
        fine=BASE + JOB + "    cpus: 2000m\n",
        old="2000m",
        new="1500m",
        says="1500m CPUs",
    ),
    Edit(
        rule="slurm-invalid-amount",
        fine=BASE,
        old="cpus: 16",
        new="cpus: 15.5",
        says="cannot count 15.5 CPUs",
    ),
    Edit(
        rule="slurm-invalid-amount",
        fine=BASE.replace("16", "65533"),
        old="65533",
        new="65534",
        says="at most 65533",
    ),
    Edit(
        rule="slurm-invalid-amount",
        fine=BASE.replace("66Gi", "16Mi"),
        old="16Mi",
        new="15Mi",
        says="less than 1Mi",
    ),
    Edit(
        rule="slurm-mps-with-shards",
        fine=BASE + MPS + OTHER + MPS.replace("4", "2"),
        old="mps, replicas: 2",
        new="time-slicing, replicas: 2",
        says="pool q uses time-slicing and pool p mps",
    ),
    Edit(
        rule="slurm-shared-mig",
        fine=BASE + MIG + SHARDS,
        old="time-slicing",
        new="mps",
        says="instances with MPS",
    ),
    Edit(
        rule="slurm-shared-mig",
        fine=BASE + MIG + SHARDS,
        old=MIG + SHARDS,
        new=MIG.replace("{p", "{devices: 0, p") + SHARDS.replace("\n", "  # <-\n"),
        says="a shard of any of gpu, 3g.20gb",
    ),
    Edit(
        rule="slurm-mig-on-cyclecloud",
        fine=BASE + MPS + "cyclecloud: true\n",
        old=MPS[:-1],
        new=MIG[:-1],
        says="MIG on",
    ),
    Edit(
        rule="slurm-mig-name-may-differ",
        fine=BASE + MIG,
        old="3g.20gb: 2",
        new="1g.5gb+me: 1",
        says="1g.5gb+me without",
    ),
    Edit(
        rule="slurm-mig-name-may-differ",
        fine=BASE.replace("24.", "22.") + MPS,
        old=MPS[:-1],
        new=MIG[:-1],
        says="rounds",
    ),
    Edit(
        rule="slurm-several-shares",
        fine=BASE + MPS + JOB + "    gpus: 1\n",
        old="gpus: 1",
        new="gpus: 2",
        says="2 shares",
    ),
    Edit(
        rule="slurm-several-shares",
        fine=BASE + SHARDS + JOB + "    gpus: 1\n",
        old="gpus: 1",
        new="gpus: 2",
        says="2 GPUs",
    ),
    Edit(
        rule="slurm-share-too-small",
        fine=BASE + MPS + JOB + "    gpuMemory: 9600Mi\n",
        old="9600Mi",
        new="9601Mi",
        says="needs 9601Mi, but an MPS share of pool p is limited to 9600Mi",
    ),
    Edit(
        rule="slurm-job-not-expressible",
        fine=BASE + JOB,
        old="[train]",
        new="[]",
        says="names no program",
    ),
    Edit(
        rule="slurm-job-not-expressible",
        fine=BASE + JOB,
        old="[train]",
        new='[train, "a\\0"]',
        says="command[1] holds",
    ),
    Edit(
        rule="slurm-job-not-expressible",
        fine=BASE + JOB + "    replicas: 1\n",
        old="as: 1",
        new="as: 0",
        says="0 jobs",
    ),
    Edit(
        rule="slurm-job-not-expressible",
        fine=BASE + JOB + "    env: {GID: 1}\n",
        old="GID",
        new="UID",
        says="set UID",
    ),
    Edit(
        rule="slurm-job-not-expressible",
        fine=BASE + JOB + '    setup: ["a\\n"]\n',
        old="\\n",
        new="\\r",
        says="not text",
    ),
    Edit(
        rule="slurm-job-not-expressible",
        fine=BASE + JOB + "    setup: ['# for sbatch']\n",
        old="# for sbatch",
        new="#SBATCH -A ml",
        says="ignores an #SBATCH line",
    ),
    Edit(
        rule="slurm-array-too-large",
        fine=MANY + "    replicas: 1001\n",
        old="1001",
        new="1002",
        says="1002 jobs is above Slurm's default of 1001",
    ),
    Edit(
        rule="key-not-supported",
        fine=BASE + TENANT,
        old="[ml]",
        new="[ml]\n    users: [a]  # <-",
        says="with platform slurm",
    ),
    Edit(
        rule="key-not-supported",
        fine=BASE,
        old="pools:",
        new='gitops: {engine: argocd, repo: "https://git.example.com/x.git"}  # <-\npools:',
        says="gitops does nothing with platform slurm",
    ),
]


@pytest.mark.parametrize(Edit._fields, CASES, ids=[case.rule for case in CASES])
def test_a_mistake_and_its_near_miss(repo, rule, fine, old, new, says):
    assert repo.write("clusters/c.yaml", fine).findings() == []
    head, found, tail = fine.partition(old)
    assert found
    rest = tail if "# <-" in new else tail.replace("\n", "  # <-\n", 1)
    finding = only_finding(repo, head + new + rest)
    assert finding["rule"] == rule
    assert says in finding["message"]


def test_a_partition_that_no_tenant_may_use(repo):
    text = BASE + OTHER.replace("q:", "q:  # <-") + TENANT + "    pools: [p]\n"
    finding = only_finding(repo, text)
    assert (finding["rule"], finding["severity"]) == ("slurm-partition-closed", "warning")
    assert finding["message"] == "no tenant may use pool q, so only root can"
    assert repo.edit("clusters/c.yaml", "[p]", "[p, q]").findings() == []


def test_a_secret_cannot_reach_a_job(repo):
    repo.write("clusters/c.yaml", BASE + JOB + "    env: {A: {secret: s, key: k}}\n")
    assert {(f["rule"], f["line"]) for f in repo.findings()} == {("key-not-supported", 15)}


def test_a_rule_that_guards_a_config_line_cannot_be_ignored(repo):
    ignore = "ignore: {slurm-group-invalid: it is fine}\n"
    repo.write("clusters/c.yaml", BASE + TENANT.replace("ml", "a b") + ignore)
    assert sorted(repo.rules()) == ["invalid-ignore", "slurm-group-invalid"]
    repo.run("render", status=1)
    assert repo.files() == {}


@pytest.mark.parametrize(
    ("memory", "is_nominal"),
    [("512Gi", True), ("1536Gi", True), ("786432Mi", True), ("515000Mi", False), ("500Gi", False)],
)
def test_the_size_of_the_modules_is_not_what_a_node_reports(repo, memory, is_nominal):
    text = BASE.replace("66Gi", memory)
    assert repo.write("clusters/c.yaml", text).rules() == ["slurm-memory-nominal"] * is_nominal
    assert repo.write("clusters/c.yaml", f"{text}cyclecloud: true\n").rules() == []


def test_a_job_with_several_gpus_should_say_its_cpus(repo):
    finding = only_finding(repo, BASE + JOB + "    gpus: 2  # <-\n")
    assert (finding["rule"], finding["severity"]) == ("slurm-job-has-one-cpu", "warning")
    assert "cpus: 16" in finding["fix"]
    assert repo.edit("clusters/c.yaml", "type: job", "type: pytorch").findings() == []
