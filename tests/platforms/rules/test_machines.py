"""A pool against the machine that it names."""

from tests.rules.tables import NEWEST, SLURM, Case, fabric, machine, pool, ports, rule_tests
from tests.support.repo import spec

DGX, AZURE = machine("dgx-h100"), machine("Standard_ND96isr_H100_v5")
RAILS = spec(fabric("link: infiniband, subnets: '10.1.[0-7].0/24'"), ports(""))
ONE_RAIL = spec(RAILS, fabric("subnets: 10.1.0.0/24"))

CASES = [
    Case(
        rule="unknown-machine",
        given=[],
        bad=machine("p5.49xlarge"),
        good=machine("P5.48XLARGE"),
        at="pools.p.machine",
        says="no machine",
        fix="p5.48xlarge",
    ),
    Case(
        rule="machine-contradicted",
        given=[DGX],
        bad=pool("gpu: l40s"),
        good=pool("gpu: h100-sxm5-80gb"),
        at="pools.p.gpu",
        says="not the l40s",
    ),
    Case(
        rule="machine-contradicted",
        given=[DGX],
        bad=pool("gpusPerNode: 4"),
        good=pool("gpusPerNode: 8"),
        at="pools.p.gpusPerNode",
        says="8 GPUs, not 4",
    ),
    Case(
        rule="machine-contradicted",
        given=[DGX],
        bad=pool("cpus: 225"),
        good=pool("cpus: 224"),
        at="pools.p.cpus",
        says="224 CPUs",
    ),
    Case(
        rule="machine-contradicted",
        given=[SLURM, DGX],
        bad=pool("memory: 2050Gi"),
        good=pool("memory: 2000Gi"),
        at="pools.p.memory",
        says="2048Gi of memory",
    ),
    Case(
        rule="machine-contradicted",
        given=[NEWEST, machine("g6.xlarge")],
        bad="distribution: aks",
        good="distribution: eks",
        at="pools.p.machine",
        says="an instance type of AWS",
    ),
    Case(
        rule="machine-contradicted",
        given=[DGX, ONE_RAIL],
        bad=ports("pciAddresses: '0000:19:00.0'"),
        good=ports("pciAddresses: '0000:18:00.0'"),
        at="pools.p.fabrics.ib.pciAddresses",
        says="no rail at 0000:19:00.0",
    ),
    Case(
        rule="port-not-for-compute",
        given=[DGX, ONE_RAIL],
        bad=ports("interfaces: ibp170s0f0"),
        good=ports("interfaces: ibp24s0"),
        at="pools.p.fabrics.ib.interfaces",
        says="is for storage",
    ),
    Case(
        rule="fabric-not-on-machine",
        given=[NEWEST, AZURE, RAILS],
        bad=[],
        good=fabric("mode: shared, subnets: null"),
        at="pools.p.fabrics.ib",
        says="virtual functions already",
        fix="mode: shared",
    ),
    Case(
        rule="fabric-not-on-machine",
        given=[NEWEST, RAILS, machine("p5.48xlarge")],
        bad=[],
        good=fabric("link: efa, subnets: null"),
        at="pools.p.fabrics.ib",
        says="no infiniband ports",
        fix="link: efa",
    ),
    Case(
        rule="fabric-not-on-machine",
        given=[NEWEST, RAILS, fabric("link: efa, subnets: null")],
        bad=machine("g6.xlarge"),
        good=machine("g6.12xlarge"),
        at="pools.p.fabrics.ib",
        says="has no EFA",
    ),
    Case(
        rule="fabric-not-on-machine",
        given=[NEWEST, RAILS, fabric("link: ethernet")],
        bad=machine("a3-ultragpu-8g"),
        good=DGX,
        at="pools.p.fabrics.ib",
        says="GKE's own RDMA networks, which gpufleet does not set up",
    ),
    Case(
        rule="sriov-in-a-cloud",
        given=[NEWEST, ONE_RAIL, ports("interfaces: ib0")],
        bad="distribution: aks",
        good=[],
        at="fabrics.ib",
        says="which aks does not offer",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
