"""The order in which people count names: gpu-9 before gpu-10."""

import re
from collections.abc import Iterable


def natural_key(name: str) -> list[tuple[int, str]]:
    # Numbers of one width stay together, so that a padded run can be written as a range.
    return [(len(part) * (i % 2), part) for i, part in enumerate(re.split("([0-9]+)", name))]


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Each name once."""
    return sorted(set(names), key=natural_key)
