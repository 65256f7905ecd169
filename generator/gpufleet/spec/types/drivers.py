"""The drivers and the container toolkit."""

from typing import Annotated, Literal

from msgspec import Meta

from gpufleet.spec import fields as f
from gpufleet.spec import limits
from gpufleet.spec.fields import Section, doc


class DriverUpgrade(Section, frozen=True, kw_only=True):
    auto: Annotated[
        bool | None, doc("Replace a changed driver node by node, unattended. Default: true.")
    ] = None
    max_parallel: Annotated[
        Annotated[int, Meta(ge=1, le=limits.NAMES)] | None,
        doc("Nodes upgraded at once; of GPU nodes, a quarter at most. Default: 1."),
    ] = None
    drain: Annotated[
        bool | Literal["force"] | None,
        doc(
            "Drain the whole node; `force` also evicts pods that have no controller. "
            "Default: false for the GPU driver, `force` for the NIC driver."
        ),
    ] = None


_Upgrade = Annotated[DriverUpgrade, doc("How a changed driver reaches the nodes.")]


class Canary(Section, frozen=True, kw_only=True):
    nodes: Annotated[f.RangeList, f.NODE_NAMES, doc("The nodes that get it.")]
    version: Annotated[f.DriverVersion, doc("The driver's version on those nodes.")]


class PoolDriver(Section, frozen=True, kw_only=True):
    version: Annotated[
        f.DriverVersion | None, doc("The driver's version. Default: the stack's.")
    ] = None
    image: Annotated[f.ImageName | None, doc("Your own driver image, without its tag.")] = None
    kernel_module: Annotated[
        Literal["auto", "open", "proprietary"] | None, doc("The module to load. Default: `auto`.")
    ] = None
    precompiled: Annotated[
        bool | None, doc("Use a signed image built for the node's kernel; only the branch counts.")
    ] = None
    peermem: Annotated[
        bool | None,
        doc("Legacy GPUDirect RDMA, for which every node needs the NIC driver. Off means DMA-BUF."),
    ] = None
    gdrcopy: Annotated[bool | None, doc("Also load the GDRCopy module.")] = None
    parameters: Annotated[
        dict[f.ModuleParameter, f.ModuleValue],
        doc("Kernel module parameters. Other modules' take a prefix, such as `nvidia-uvm.`."),
    ] = {}
    upgrade: _Upgrade = DriverUpgrade()
    canary: Annotated[Canary | None, doc("Another version, for a few nodes to try first.")] = None


class Driver(PoolDriver, frozen=True, kw_only=True):
    preinstalled: Annotated[
        bool, doc("The hosts already have the driver. Some values of `nodeOS` imply it.")
    ] = False
    per_pool: Annotated[
        bool | None,
        doc(
            "Use NVIDIADriver objects, so that pools and canaries can have drivers of their own. "
            "Default: true from stack 26.7-2 on."
        ),
    ] = None


class NicDriver(Section, frozen=True, kw_only=True):
    version: Annotated[f.NicDriverVersion | None, doc("Default: the stack's.")] = None
    image: Annotated[f.ImageName | None, doc("Your own driver image, without its tag.")] = None
    preinstalled: Annotated[bool, doc("Use the hosts' own NIC driver.")] = False
    env: Annotated[dict[f.EnvName, str], doc("Variables of the driver's container.")] = {}
    upgrade: _Upgrade = DriverUpgrade()


class Toolkit(Section, frozen=True, kw_only=True):
    preinstalled: Annotated[
        bool, doc("The hosts already have the container toolkit. Some values of `nodeOS` imply it.")
    ] = False
    isolation: Annotated[
        bool, doc("An unprivileged pod cannot reach GPUs through `NVIDIA_VISIBLE_DEVICES`.")
    ] = True


class Proxy(Section, frozen=True, kw_only=True):
    http: Annotated[f.HttpUrl | None, doc("The proxy for HTTP.")] = None
    https: Annotated[f.HttpUrl | None, doc("The proxy for HTTPS.")] = None
    no_proxy: Annotated[f.Line | list[f.Line], doc("Hosts and networks to reach directly.")] = []
    ca_config_map: Annotated[
        f.Name | None, doc("A ConfigMap with the proxy's CA, in each namespace that needs it.")
    ] = None
