"""Whether a config of NFD's worker gives the PCI labels that NVIDIA's operators select on."""

from typing import Any

from gpufleet.kube.objects import dig_map

_GPU_CLASS = "0302"
_NIC_CLASSES = {"ethernet": "0200", "infiniband": "0207"}
# kubernetes-sigs/node-feature-discovery source/pci/pci.go, newDefaultConfig
_DEFAULTS = {"deviceClassWhitelist": ["03", "0b40", "12"], "deviceLabelFields": ["class", "vendor"]}


def labels_gpus(config: Any) -> bool:
    """The GPU Operator knows pci-10de, and its forms with a class."""
    return _label_fields(config, _GPU_CLASS) in ({"vendor"}, {"class", "vendor"})


def labels_nics(config: Any, link: str) -> bool:
    """The NIC driver and SR-IOV know pci-15b3 alone."""
    return _label_fields(config, _NIC_CLASSES[link]) == {"vendor"}


def _label_fields(config: Any, device_class: str) -> set[str]:
    """What the label of such a device is made of. Empty if it gets none."""
    pci = _DEFAULTS | dig_map(config, "sources", "pci")
    classes, fields = (map(str, pci[key]) if type(pci[key]) is list else () for key in _DEFAULTS)
    return set(fields) if device_class.startswith(tuple(classes)) else set()
