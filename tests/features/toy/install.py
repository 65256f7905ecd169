"""How the toy operator is installed."""

from gpufleet.catalog.stacks import Chart, ChartImage, Stack
from gpufleet.model.operators import Helm, Install
from gpufleet.spec import types

# A real operator has this in each stack's file, and reads it as `stack.charts[key]`.
CHART = Chart(
    name="toy-operator",
    repo="https://charts.example.com",
    version="1.2.3",
    namespace="toy-system",
    images=[ChartImage("image", "toys.example.com/operator:v{version}", ("repository", "tag"))],
)


def install(spec: types.Spec, stack: Stack) -> Install:
    return Helm(
        CHART,
        values=lambda cluster: {"clusterName": cluster.name},
        wait=True,
        retained=False,
        pulls=lambda cluster, image: True,
        namespace_objects=lambda cluster: [],
    )
