"""Kubernetes quantities: `16Gi`, `16G`, `500m`."""

import re
from fractions import Fraction
from functools import lru_cache

_FACTORS: dict[str, Fraction] = {
    "": Fraction(1),
    "m": Fraction(1, 1000),
    **{unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(
    r"\+?([0-9]{1,20}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})(?:[eE]([-+]?[0-9]{1,2})|([A-Za-z]{0,2}))"
)
MIB = 1 << 20
GIB = 1 << 30


def quantity(value: object) -> Fraction | None:
    """The amount that a quantity stands for, or None if it is not one."""
    match = _QUANTITY.fullmatch(str(value))
    if not match or (match[3] or "") not in _FACTORS:
        return None
    scale: Fraction = Fraction(10) ** int(match[2]) if match[2] else _FACTORS[match[3]]
    return Fraction(match[1]) * scale


@lru_cache(maxsize=1024)
def amount(value: str | None, scale: int = 1) -> int | None:
    """A validated quantity as a whole number: bytes, or with a scale of 1000, millicores."""
    parsed = quantity(value) if value is not None else None
    return None if parsed is None else -int(-parsed * scale // 1)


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
