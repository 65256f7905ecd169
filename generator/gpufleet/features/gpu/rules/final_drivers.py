"""The GPU driver that each pool gets, once patches and carried policies have had their say."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from gpufleet.extension.inspection import blame, is_changed, is_on
from gpufleet.extension.rules import Outcome, Problem, once_for_each_outcome
from gpufleet.features.gpu.build.operands import is_canary_of, reached_pools, runs_driver
from gpufleet.kube.objects import Object, dig_map, text
from gpufleet.model.cluster import Cluster, Driver, Pool
from gpufleet.model.drivers import overrides_driver

# A policy's field for each key of the spec's `driver`.
_FIELDS = {
    "version": "version",
    "kernelModule": "kernelModuleType",
    "precompiled": "usePrecompiled",
    "peermem": "rdma",
    "upgrade": "upgradePolicy",
}


class FinalDriver(NamedTuple):
    outcome: Outcome
    policy: Object
    pool: Pool
    driver: Driver

    def problem(self, key: str, message: str, fix: str | None = None) -> Problem:
        """At the patch or file that sets this key, else at the key, else at the pool's card."""
        origin, pool, field = self.outcome.built.origin(self.policy), self.pool, _FIELDS[key]
        if origin.place or any(field in edit.terms for edit in origin.edits):
            return blame(self.outcome, self.policy, field, message, fix)._replace(about=pool.path)
        paths = [(*pool.path, "driver", key), ("driver", key)]
        if pool.canary and is_canary_of(self.policy, pool):
            paths.insert(0, (*pool.canary.path, key))
        written = (path for path in paths if self.outcome.cluster.source.has(*path))
        return Problem(next(written, (*pool.path, "gpu")), message, fix, about=pool.path)


def driver_policies(outcome: Outcome) -> Iterator[tuple[Object, dict[str, Any]]]:
    """Each object that makes the operator run a driver, with that driver's fields."""
    for policy in outcome.built.objects("ClusterPolicy", "NVIDIADriver"):
        spec = dig_map(policy, "spec")
        # Kyverno has a ClusterPolicy too.
        if not policy["apiVersion"].startswith("nvidia.com/"):
            continue
        if policy["kind"] == "NVIDIADriver":
            yield policy, spec
        elif runs_driver(spec):
            yield policy, dig_map(spec, "driver")


def lacks_per_pool(cluster: Cluster, pool: Pool) -> bool:
    """A pool's own `driver` without `driver.perPool` is one mistake, with a rule of its own."""
    return overrides_driver(pool.spec) and not cluster.spec.driver.per_pool


def final_drivers(outcome: Outcome) -> list[FinalDriver]:
    return [FinalDriver(outcome, *each) for each in _drivers(outcome)]


@once_for_each_outcome
def _drivers(outcome: Outcome) -> Iterator[tuple[Object, Pool, Driver]]:
    cluster = outcome.cluster
    for policy, fields in driver_policies(outcome):
        is_carried = policy["kind"] == "ClusterPolicy" and outcome.built.origin(policy).place
        if is_carried and cluster.configures("gpu"):
            continue
        for pool in reached_pools(cluster, outcome.built, policy):
            if pool.driver and not lacks_per_pool(cluster, pool):
                is_canary = pool.canary and is_canary_of(policy, pool)
                driver = pool.canary.driver if pool.canary and is_canary else pool.driver
                driver = _read(fields, driver) if is_changed(outcome, policy) else driver
                yield policy, pool, driver


def _read(fields: dict[str, Any], driver: Driver) -> Driver:
    version, name = text(fields, "version"), text(fields, "image")
    image = f"{text(fields, 'repository')}/{name}"
    # An air gap has moved the image to the mirror by now.
    is_same_image = not name or image.endswith(f"/{driver.image.partition('/')[2]}")
    is_same_version = version in ("", driver.version.partition(".")[0]) and driver.precompiled
    return replace(
        driver,
        version=driver.version if is_same_version else version or driver.version,
        image=driver.image if is_same_image else image,
        kernel_module=text(fields, "kernelModuleType") or "auto",
        precompiled=is_on(fields, "usePrecompiled"),
        peermem=is_on(fields, "rdma", "enabled"),
    )


def is_before(version: str, other: str) -> bool:
    """A branch alone is neither before nor after its own releases, and a digest is neither."""
    if not all(re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){0,2}", each) for each in (version, other)):
        return False
    pairs = zip(map(int, version.split(".")), map(int, other.split(".")), strict=False)
    return next((ours < theirs for ours, theirs in pairs if ours != theirs), False)
