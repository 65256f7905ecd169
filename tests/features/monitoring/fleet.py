"""A cluster with every sort of pool, and the series that its exporters give while all is well."""

from tests.rules.tables import IB, MONITORED, vllm
from tests.support.repo import spec

FLEET = spec(
    IB,
    MONITORED,
    vllm("pool: p, tenant: team"),
    """
    tenants: {team: {}}
    ignore: {pool-needs-labels: its provisioner sets them}
    pools:
      p: {nodes: "n[1-3]", maintenance: n3}
      cut:
        nodePattern: 'cut-\\d+'
        nodeCount: 1
        gpu: a30
        gpusPerNode: 1
        mig: [{profiles: {2g.12gb: 2}}]
      sliced:
        selector: {example.com/gpuTeam: a}
        nodeCount: 1
        gpu: t4
        gpusPerNode: 1
        sharing: {mode: time-slicing, replicas: 4}
      cloud: {gpu: l4, gpusPerNode: 1, autoscale: {max: 4}}
    """,
)
MINUTES = 100
SERVER = 'namespace="team",service="w"'
RAIL = 'device="mlx5_0",port="1",instance="{node}",namespace="monitoring",pod="exporter-{node}"'
HELD = ',exported_namespace="team",exported_pod="w-1"'


def steady(value):
    return f"{value}x{MINUTES}"


def gpu(node="n1", more=""):
    return f'node="{node}",gpu="0",UUID="GPU-{node}"{more}'


def offered(node, resource):
    return f'kube_node_status_allocatable{{node="{node}",resource="{resource}"}}'


def healthy(cluster):
    """n3, which is in maintenance, is switched off, and the autoscaled pool is empty."""
    series = {}
    for node, pool in (("n1", "p"), ("n2", "p"), ("cut-1", "cut"), ("s1", "sliced")):
        series[f'kube_node_info{{node="{node}"}}'] = 1
        series[f'kube_node_status_condition{{node="{node}",condition="Ready",status="true"}}'] = 1
        for resource, number in cluster.pools[pool].advertised.items():
            series[offered(node, resource.translate(str.maketrans("./-", "___")))] = number
        units = [f',GPU_I_ID="{n}"' for n in (1, 2)] if pool == "cut" else [HELD]
        for unit in units:
            figures = {
                "DEV_GPU_TEMP": 60,
                "DEV_POWER_USAGE": 100,
                "DEV_FB_USED": 1000,
                "DEV_ROW_REMAP_FAILURE": 0,
            }
            # An old fault, which a reset has mended.
            figures |= {
                "DEV_UNCORRECTABLE_REMAPPED_ROWS": 1,
                "DEV_ECC_DBE_VOL_TOTAL": 0,
                "DEV_PCIE_REPLAY_COUNTER": 7,
            }
            # n2 has no profiling. Free instances and a shared GPU may well be idle.
            figures |= {
                "n1": {"PROF_GR_ENGINE_ACTIVE": 0.9, "DEV_GPU_UTIL": 100},
                "n2": {"DEV_GPU_UTIL": 50},
            }.get(node, {"PROF_GR_ENGINE_ACTIVE": 0})
            series |= {f"DCGM_FI_{name}{{{gpu(node, unit)}}}": n for name, n in figures.items()}
    for node in ("n1", "n2", "n3"):
        series[f'kube_pod_info{{namespace="monitoring",pod="exporter-{node}",node="{node}"}}'] = 1
    pod = 'namespace="team",pod="w-1"'
    series |= {
        'kube_node_labels{node="s1",label_example_com_gpu_team="a"}': 1,
        f'kube_pod_container_resource_requests{{{pod},node="n1",resource="nvidia_com_gpu"}}': 1,
        f'kube_pod_status_phase{{{pod},phase="Running"}}': 1,
        f"node_infiniband_state_id{{{RAIL.format(node='n1')}}}": 4,
        # It has no cable.
        f"node_infiniband_state_id{{{RAIL.format(node='n2')}}}": 1,
        f"""DCGM_EXP_CLOCK_EVENTS_COUNT{{{gpu(more=',clock_event="power_cap"')}}}""": 9,
        f"""DCGM_EXP_XID_ERRORS_COUNT{{{gpu(more=',xid="63"')}}}""": 1,
        **{f"gpu_operator_nodes_upgrades_{name}": 0 for name in ("failed", "in_progress", "done")},
        f"up{{{SERVER}}}": 1,
        f"vllm:num_requests_running{{{SERVER}}}": 5,
        f"vllm:num_requests_waiting{{{SERVER}}}": 0,
        f"vllm:kv_cache_usage_perc{{{SERVER}}}": 0.5,
    }
    return {name: steady(value) for name, value in series.items()}
