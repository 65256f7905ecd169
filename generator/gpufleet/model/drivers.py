"""The GPU driver of a cluster or pool."""

from typing import TypeVar

from gpufleet.catalog.stacks import stacks
from gpufleet.model.cluster import Driver
from gpufleet.spec import types

_T = TypeVar("_T")


def given(*values: _T | None, default: _T) -> _T:
    """The first value that is set."""
    return next((value for value in values if value is not None), default)


def overrides_driver(pool: types.Pool) -> bool:
    """A canary alone does not count: the pool's other nodes must keep the driver that they have."""
    own = pool.driver
    return own is not None and not (own.canary and own == types.PoolDriver(canary=own.canary))


def has_own_driver(spec: types.Spec, pool: types.Pool) -> bool:
    return bool(spec.driver.per_pool and not spec.driver.preinstalled and overrides_driver(pool))


def resolve_driver(spec: types.Spec, override: types.PoolDriver | None = None) -> Driver | None:
    if spec.stack is None:
        return None
    base = spec.driver
    own = override if override and base.per_pool else base
    image, _, version = stacks()[spec.stack].images["driver"].rpartition(":")
    return Driver(
        version=own.version or base.version or version,
        pinned=any((own.version, base.version, own.image, base.image)),
        image=own.image or base.image or image,
        kernel_module=own.kernel_module or base.kernel_module or "auto",
        preinstalled=base.preinstalled,
        precompiled=given(own.precompiled, base.precompiled, default=False),
        peermem=given(own.peermem, base.peermem, default=False),
        gdrcopy=given(own.gdrcopy, base.gdrcopy, default=False),
        parameters=base.parameters | own.parameters,
        auto_upgrade=given(own.upgrade.auto, base.upgrade.auto, default=True),
        max_parallel=own.upgrade.max_parallel or base.upgrade.max_parallel or 1,
        drain=(base.upgrade.drain if own.upgrade.drain is None else own.upgrade.drain) or False,
    )
