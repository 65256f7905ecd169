"""Each Slurm rule: a mistake with its place and words, and the nearest spec that is fine."""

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
    memory: 64Gi
"""
MPS = "    sharing: {mode: mps, replicas: 4}\n"
SHARDS = MPS.replace("mps", "time-slicing")
MIG = "    mig: [{profiles: {3g.20gb: 2}}]\n"
JOB = "workloads:\n  j:\n    type: job\n    command: [train]\n"
OTHER = "  q:\n    nodes: n2\n    gpu: t4\n    gpusPerNode: 1\n    cpus: 4\n    memory: 16Gi\n"
TENANT = "tenants:\n  t:\n    groups: [ml]\n"
MANY = BASE.replace("n1", "n[1-501]") + JOB

# The rule, a spec that is fine, the edit that breaks it, and words of the message.
CASES = [
    ("slurm-version-not-supported", BASE.replace("24.", "22."), "22.05", "21.08", "not 21.08"),
    ("slurm-version-not-supported", BASE.replace("24.05", "23.02"), "23.", "24.", "no release"),
    ("slurm-reserved-name", BASE.replace(" p:", " defaults:"), "defaults", "default", "partition"),
    ("slurm-reserved-name", BASE.replace("n1", "ALL1"), "ALL1", "ALL", "node cannot be called"),
    ("slurm-reserved-name", BASE + TENANT, "[ml]", "[ml, All]", "All for every user"),
    ("slurm-group-invalid", BASE + TENANT, "[ml]", "[ml Default=YES]", '"ml Default=YES" is not'),
    ("slurm-group-invalid", BASE + TENANT, "[ml]", "['ml,ops']", '"ml,ops" is not'),
    ("slurm-group-invalid", BASE + TENANT.replace("ml", "m_l@ad.example"), "@", "#", "group's"),
    (
        "slurm-tenant-without-groups",
        BASE + TENANT,
        "  t:",
        "  u: {}  # <-\n  t:",
        "u has no groups",
    ),
    ("slurm-invalid-amount", BASE + JOB + "    cpus: 2000m\n", "2000m", "1500m", "1500m CPUs"),
    ("slurm-invalid-amount", BASE, "cpus: 16", "cpus: 15.5", "cannot count 15.5 CPUs"),
    ("slurm-invalid-amount", BASE.replace("16", "65533"), "65533", "65534", "at most 65533"),
    ("slurm-invalid-amount", BASE.replace("64Gi", "16Mi"), "16Mi", "15Mi", "less than 1Mi"),
    (
        "slurm-mps-with-shards",
        BASE + MPS + OTHER + MPS.replace("4", "2"),
        "mps, replicas: 2",
        "time-slicing, replicas: 2",
        "pool q uses time-slicing and pool p mps",
    ),
    ("slurm-shared-mig", BASE + MIG + SHARDS, "time-slicing", "mps", "instances with MPS"),
    (
        "slurm-shared-mig",
        BASE + MIG + SHARDS,
        MIG + SHARDS,
        MIG.replace("{p", "{devices: 0, p") + SHARDS.replace("\n", "  # <-\n"),
        "a shard of any of gpu, 3g.20gb",
    ),
    ("slurm-mig-on-cyclecloud", BASE + MPS + "cyclecloud: true\n", MPS[:-1], MIG[:-1], "MIG on"),
    ("slurm-mig-name-may-differ", BASE + MIG, "3g.20gb: 2", "1g.5gb+me: 1", "1g.5gb+me without"),
    ("slurm-mig-name-may-differ", BASE.replace("24.", "22.") + MPS, MPS[:-1], MIG[:-1], "rounds"),
    ("slurm-several-shares", BASE + MPS + JOB + "    gpus: 1\n", "gpus: 1", "gpus: 2", "2 shares"),
    ("slurm-several-shares", BASE + SHARDS + JOB + "    gpus: 1\n", "gpus: 1", "gpus: 2", "2 GPUs"),
    (
        "slurm-share-too-small",
        BASE + MPS + JOB + "    gpuMemory: 9600Mi\n",
        "9600Mi",
        "9601Mi",
        "needs 9601Mi, but an MPS share of pool p is limited to 9600Mi",
    ),
    ("slurm-job-not-expressible", BASE + JOB, "[train]", "[]", "names no program"),
    ("slurm-job-not-expressible", BASE + JOB, "[train]", '[train, "a\\0"]', "command[1] holds"),
    ("slurm-job-not-expressible", BASE + JOB + "    replicas: 1\n", "as: 1", "as: 0", "0 jobs"),
    ("slurm-job-not-expressible", BASE + JOB + "    env: {GID: 1}\n", "GID", "UID", "set UID"),
    ("slurm-job-not-expressible", BASE + JOB + '    setup: ["a\\n"]\n', "\\n", "\\r", "not text"),
    (
        "slurm-job-not-expressible",
        BASE + JOB + "    setup: ['# for sbatch']\n",
        "# for sbatch",
        "#SBATCH -A ml",
        "ignores an #SBATCH line",
    ),
    (
        "slurm-array-too-large",
        MANY + "    replicas: 1001\n",
        "1001",
        "1002",
        "1002 jobs is above Slurm's default of 1001",
    ),
    (
        "key-not-supported",
        BASE + TENANT,
        "[ml]",
        "[ml]\n    users: [a]  # <-",
        "with platform slurm",
    ),
    (
        "key-not-supported",
        BASE,
        "pools:",
        'gitops: {engine: argocd, repo: "https://git.example.com/x.git"}  # <-\npools:',
        "gitops does nothing with platform slurm",
    ),
]


@pytest.mark.parametrize(("rule", "fine", "old", "new", "words"), CASES, ids=[c[0] for c in CASES])
def test_a_mistake_and_its_near_miss(repo, rule, fine, old, new, words):
    assert repo.write("clusters/c.yaml", fine).findings() == []
    head, found, tail = fine.partition(old)
    assert found
    rest = tail if "# <-" in new else tail.replace("\n", "  # <-\n", 1)
    finding = only_finding(repo, head + new + rest)
    assert finding["rule"] == rule
    assert words in finding["message"]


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
