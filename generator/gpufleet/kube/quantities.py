"""Kubernetes quantities, such as `16Gi` or `500m`, and how much a pod requests."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any

from gpufleet.kube.objects import dig_map, dig_maps

# Kubernetes rounds a quantity up to billionths.
NANO = 10**9
_NANOS = {
    "": NANO,
    "m": NANO // 1000,
    **{unit: NANO * 1000**power for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": NANO * 1024**power for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(
    r"\+?(?=\.?[0-9])([0-9]{0,20})(?:\.([0-9]{0,9}))?(?:[eE]([-+]?[0-9]{1,2})|([A-Za-z]{0,2}))"
)
MIB = 1 << 20
GIB = 1 << 30


@lru_cache(maxsize=1024)
def amount(value: str | None, scale: int = 1) -> int | None:
    """A quantity rounded up: bytes, or with a scale of 1000, millicores. None if it is not one."""
    match = _QUANTITY.fullmatch(value or "")
    if not match or (match[4] or "") not in _NANOS:
        return None
    whole, fraction, exponent, unit = match.groups("")
    shift = int(exponent or 0) - len(fraction) - 9
    number = int(whole + fraction) * _NANOS[unit] * scale
    return int(number * 10**shift if shift > 0 else -(-number // 10**-shift))


def respell_bytes(text: str) -> str | None:
    """How `16GB`, `16 gb`, `16m` or `16` was probably meant."""
    match = re.fullmatch(r"([0-9]{1,18}(?:[.,][0-9]{1,3})?) *([kmgtp]?)i?b?", text, re.IGNORECASE)
    if not match or not float(number := match[1].replace(",", ".")):
        return None
    if match[2]:
        return f"{number}{match[2].upper()}i"
    if float(number) >= MIB:
        return format_bytes(int(float(number)))
    return f"{number}Mi" if float(number) > 2048 else f"{number}Gi"


def format_bytes(size: int) -> str:
    """A size as a quantity, rounded down to a whole MiB."""
    return f"{size // GIB}Gi" if size % GIB == 0 else f"{size // MIB}Mi"


def amounts(resources: dict[str, Any]) -> dict[str, int]:
    parsed = {
        name: amount(str(value), 1000 if name == "cpu" else 1)
        for name, value in resources.items()
        if "/" in name or name in ("cpu", "memory")
    }
    return {name: n for name, n in parsed.items() if n is not None}


def _requests(container: dict[str, Any]) -> dict[str, int]:
    """A limit stands for a request that is left out."""
    resources = dig_map(container, "resources")
    asked = amounts(dig_map(resources, "limits") | dig_map(resources, "requests"))
    return {name: number for name, number in asked.items() if number > 0}


def container_requests(container: dict[str, Any]) -> Counter[str]:
    return Counter(_requests(container))


def pod_requests(template: dict[str, Any]) -> dict[str, int]:
    """As the scheduler counts: containers add up, and init containers run one at a time."""
    main = dig_maps(spec := dig_map(template, "spec"), "containers")
    if len(main) == 1 and "initContainers" not in spec and "resources" not in spec:
        return _requests(main[0])
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in dig_maps(template, "spec", "initContainers"):
        if container.get("restartPolicy") == "Always":
            sidecars += container_requests(container)
        else:
            starting |= sidecars + container_requests(container)
    running = sum(map(container_requests, dig_maps(template, "spec", "containers")), sidecars)
    whole_pod = amounts(dig_map(template, "spec", "resources", "requests"))
    return dict(running | starting | Counter(whole_pod))


def seconds(duration: str) -> int:
    """Of `90s`, `30m` or `2h`."""
    return int(duration[:-1]) * {"s": 1, "m": 60, "h": 3600}[duration[-1]]
