"""How an operator is installed, and a change of its version."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpufleet.kube.objects import Object, dig_map


@dataclass(frozen=True)
class Install:
    key: str
    title: str
    # `version`, `repo`, `namespace`, `name`, and `values` or what else its kind of install has.
    settings: dict[str, Any]
    # The object that installs it, then its sources. None for one that is applied by hand.
    objects: tuple[Object, ...] = ()

    @property
    def values(self) -> dict[str, Any]:
        return dig_map(self.settings, "values")

    @property
    def line(self) -> tuple[int, ...]:
        """`v26.7.1` as (26, 7). Empty for a channel such as `stable`."""
        version = self.settings.get("channel") or self.settings.get("version")
        found = re.match(r"v?([0-9]{1,9})\.([0-9]{1,9})", str(version))
        return tuple(map(int, found.groups())) if found else ()


class Upgrade(NamedTuple):
    old: Install
    new: Install
    summary: str

    @property
    def is_olm_downgrade(self) -> bool:
        return "channel" in self.new.settings and () < self.new.line < self.old.line
