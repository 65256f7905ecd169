"""Real promtool evaluates the rules and the dashboard's queries over made-up series."""

import json
import re
import subprocess

import pytest
import yaml

from gpufleet.features.monitoring.alerts import EVERY_ALERT
from gpufleet.features.monitoring.exporter import METRICS
from tests.features.monitoring.fleet import (
    FLEET,
    HELD,
    MINUTES,
    RAIL,
    SERVER,
    gpu,
    healthy,
    offered,
    steady,
)
from tests.support.programs import program
from tests.support.repo import KUBERNETES, OPENSHIFT, Repo

RISING, GONE = f"0+5x{MINUTES}", None
# For five minutes, a while ago.
BRIEFLY = f"_x{MINUTES - 20} 1x4 stale"


def dcgm(name, values, node="n1", **labels):
    more = "".join(f',{key}="{value}"' for key, value in labels.items())
    return {f"DCGM_{name}{{{gpu(node, more or HELD)}}}": values}


def xid(code, node="n1"):
    return dcgm("EXP_XID_ERRORS_COUNT", BRIEFLY, node, xid=code)


def port(node, name="state_id", after=1):
    return {f"node_infiniband_{name}{{{RAIL.format(node=node)}}}": f"4x10 {after}x{MINUTES}"}


# The alert that alone must fire, and what differs. A key without series removes all that hold it.
FAULTS = [
    ("GpuFellOffBus", xid(79)),
    *(("GpuNeedsReset", xid(code)) for code in (48, 109)),
    ("GpuNeedsInspection", xid(74)),
    *(("GpuApplicationFault", xid(code)) for code in (13, 31, 94)),
    ("GpuMemoryError", dcgm("FI_DEV_ROW_REMAP_PENDING", steady(1))),
    ("GpuMemoryError", dcgm("FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", f"1x{MINUTES - 10} 2x10")),
    ("GpuRowRemapFailed", dcgm("FI_DEV_ROW_REMAP_FAILURE", steady(1))),
    ("GpuHealthCheckFailed", dcgm("EXP_GPU_HEALTH_STATUS", steady(20), health_watch="MEM")),
    ("GpuProtectsItself", dcgm("EXP_CLOCK_EVENTS_COUNT", steady(2), clock_event="hw_thermal")),
    ("GpuNvlinkErrors", dcgm("FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", RISING)),
    ("GpuPcieReplays", dcgm("FI_DEV_PCIE_REPLAY_COUNTER", RISING)),
    ("GpuNodeMissing", {'node="n2"': GONE}),
    (
        "GpuNodeMissing",
        {'kube_node_status_condition{node="n2",condition="Ready",status="true"}': steady(0)},
    ),
    ("GpuNodeLacksDevices", {offered("n1", "nvidia_com_gpu"): steady(3)}),
    ("GpuNodeLacksDevices", {'resource="nvidia_com_gpu"': GONE}),
    ("GpuNodeLacksDevices", {'_ib_1"': GONE}),
    ("GpuNodeLacksDevices", {offered("cut-1", "nvidia_com_mig_2g_12gb"): steady(1)}),
    ("GpuNodeLacksDevices", {offered("s1", "nvidia_com_gpu"): steady(1)}),
    ("GpuPoolTooSmall", {'node="cut-1"': GONE}),
    ("GpuNodeInNoPool", dcgm("FI_DEV_GPU_TEMP", steady(50), "stray")),
    ("GpuMetricsMissing", {'UUID="GPU-n2"': GONE}),
    ("GpuDriverUpgradeFailed", {"gpu_operator_nodes_upgrades_failed": steady(1)}),
    ("GpuDriverUpgradeStuck", {"gpu_operator_nodes_upgrades_in_progress": steady(1)}),
    ("GpusHeldButIdle", dcgm("FI_PROF_GR_ENGINE_ACTIVE", steady(0))),
    ("GpusHeldButIdle", dcgm("FI_DEV_GPU_UTIL", steady(0), "n2")),
    ("GpuRailDown", port("n1")),
    ("ModelServerDown", {f"up{{{SERVER}}}": steady(0)}),
    ("ModelQueueLong", {f"vllm:num_requests_waiting{{{SERVER}}}": steady(9)}),
    ("ModelCacheFull", {f"vllm:kv_cache_usage_perc{{{SERVER}}}": steady(0.99)}),
]
HARMLESS = [
    {},
    xid(79, "n3") | port("n3") | {offered("n3", "nvidia_com_gpu"): steady(0)},
    dcgm("EXP_GPU_HEALTH_STATUS", steady(10), health_watch="POWER"),
    {
        "gpu_operator_nodes_upgrades_in_progress": steady(1),
        "gpu_operator_nodes_upgrades_done": RISING,
    },
    port("n1") | port("n1", "physical_state_id", 3),
    dcgm("FI_PROF_GR_ENGINE_ACTIVE", f"0.9x{MINUTES - 30} 0x30"),
]


class Monitored:
    def __init__(self, folder, platform):
        repo = Repo(folder).cluster(platform, FLEET)
        assert repo.findings() == []
        self.folder, self.objects = folder, repo.objects()
        self.healthy = healthy(repo.compiled().outcome.cluster)
        rules = self.objects.of("PrometheusRule")
        self.groups = [group for each in rules for group in each["spec"]["groups"]]
        (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": self.groups}))
        board = json.loads(
            self.objects.one("ConfigMap", "gpufleet-dashboard")["data"]["gpufleet.json"]
        )
        self.queries = {p["title"]: [t["expr"] for t in p["targets"]] for p in board["panels"]}

    def promtool(self, *arguments):
        done = subprocess.run(
            [program("promtool"), *arguments], cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def expect(self, changes, answers):
        """`answers` has each query's samples, by their labels."""
        gone = [key for key, values in changes.items() if values is GONE]
        series = {
            k: v for k, v in (self.healthy | changes).items() if not any(g in k for g in gone)
        }
        queries = [
            {
                "expr": query,
                "eval_time": f"{MINUTES}m",
                "exp_samples": [{"labels": labels, "value": n} for labels, n in samples.items()],
            }
            for query, samples in answers.items()
        ]
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        case = {"interval": "1m", "input_series": inputs, "promql_expr_test": queries}
        order = [group["name"] for group in self.groups]
        test = {"rule_files": ["rules.yaml"], "group_eval_order": order, "tests": [case]}
        (self.folder / "test.yaml").write_text(yaml.safe_dump(test))
        self.promtool("test", "rules", "test.yaml")

    def expect_firing(self, changes, *names):
        firing = 'group by (alertname) (ALERTS{alertstate="firing"})'
        self.expect(changes, {firing: {f'{{alertname="{name}"}}': 1 for name in names}})


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return Monitored(tmp_path_factory.mktemp("k8s"), KUBERNETES)


def test_the_rules_are_accepted_and_read_only_what_is_published(fleet):
    fleet.promtool("check", "rules", "--lint-fatal", "rules.yaml")
    assert set(re.findall(r"DCGM_\w+", f"{fleet.groups}{fleet.queries}")) <= METRICS.keys()
    assert {name for name, _ in FAULTS} == {alert.name for alert in EVERY_ALERT}


@pytest.mark.parametrize(("name", "changes"), FAULTS, ids=[name for name, _ in FAULTS])
def test_a_fault_fires_its_alert_and_no_other(fleet, name, changes):
    fleet.expect_firing(changes, name)


@pytest.mark.parametrize("changes", HARMLESS, ids=range(len(HARMLESS)))
def test_a_healthy_fleet_is_silent(fleet, changes):
    fleet.expect_firing(changes)


def test_an_alert_names_the_node_or_the_tenant(fleet):
    changes = {offered("n2", "nvidia_com_gpu"): steady(3)} | dcgm(
        "FI_PROF_GR_ENGINE_ACTIVE", steady(0)
    )
    named = {'{node="n2",pool="p",resource="nvidia_com_gpu"}': 1, '{tenant="team"}': 1}
    fleet.expect(changes, {"group by (node, pool, resource, tenant) (ALERTS)": named})


def test_on_openshift_a_rail_is_known_by_its_instance(tmp_path):
    fleet = Monitored(tmp_path, OPENSHIFT)
    fleet.expect_firing(port("n1") | {"kube_pod_info": GONE}, "GpuRailDown")
    homes = {each["metadata"]["namespace"] for each in fleet.objects.of("PrometheusRule")}
    assert homes == {"nvidia-gpu-operator", "team"}


def test_every_panel_has_data_and_counts_a_card_once(fleet):
    def chosen(query, pool=".*"):
        return query.replace("$pool", pool).replace("$tenant", "team")

    every = [chosen(query) for queries in fleet.queries.values() for query in queries]
    answers = {f"group({query})": {"{}": 1} for query in every}
    answers[chosen(fleet.queries["Power"][0], "cut")] = {'{pool="cut"}': 100}
    answers[chosen(fleet.queries["Memory in use"][0], "cut")] = {'{pool="cut"}': 2000}
    # Of n1 and n2. The shared GPU's label names this tenant too, and must not count.
    answers[chosen(fleet.queries["Busy, by tenant (without shared GPUs)"][0])] = {
        '{tenant="team"}': 0.25
    }
    fleet.expect(dcgm("FI_PROF_GR_ENGINE_ACTIVE", steady(0)), answers)
