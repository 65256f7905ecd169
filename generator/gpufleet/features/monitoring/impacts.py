"""The two ConfigMaps of `monitoring`. The feature `gpu` tells of the exporter's restart."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.descriptors import NO_IMPACTS
from gpufleet.features.gpu.impacts.policy import config_map, has_other_map
from gpufleet.features.monitoring.dashboard import LABEL
from gpufleet.features.monitoring.exporter import MAP
from gpufleet.kube.objects import describe, dig, identity


def _maps(c: Comparison) -> Iterator[Change]:
    if has_other_map(c, "dcgmExporter"):
        lists = filter(None, (config_map(state, "dcgmExporter") for state in (c.before, c.after)))
        c.claim(obj for obj in lists if obj["metadata"]["name"].startswith(f"{MAP}-"))
    for new in c.after.of("ConfigMap"):
        old = c.before.objects.get(identity(new))
        if (
            old
            and old != new
            and all(dig(each, "metadata", "labels", LABEL) for each in (old, new))
        ):
            c.claim([new])
            yield change(f"the dashboard in {describe(new)} changes", "none", objects=[new])


IMPACTS = replace(NO_IMPACTS, classifiers=(_maps,))
