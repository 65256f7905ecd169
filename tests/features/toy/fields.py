"""The keys of `type: toy`."""

from typing import Annotated

from gpufleet.spec import fields as f
from gpufleet.spec import types
from gpufleet.spec.fields import doc


class ToyFields(types.Workload, frozen=True, kw_only=True):
    players: Annotated[f.Count, doc("Pods that play.")] = 1
