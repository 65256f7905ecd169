"""What a pool offers under Slurm, in the names of its generic resources."""

import re

from msgspec.structs import replace

from gpufleet.kube.quantities import MIB
from gpufleet.model.cluster import WHOLE, Offer, Pool
from gpufleet.spec import types


def slurm_offers(pool: types.Pool, devices: list[Offer]) -> tuple[list[Offer], dict[str, int]]:
    """The units that jobs ask for, and all that a node advertises. `devices` are still unnamed."""
    offers = [
        replace(offer, resource="gpu" if offer.key == WHOLE else f"gpu:{offer.key}")
        for offer in devices
    ]
    advertised = {offer.resource: offer.count for offer in offers}
    if sharing := pool.sharing:
        is_mps = sharing.mode == "mps"
        name, unit = ("mps", max(100 // sharing.replicas, 1)) if is_mps else ("shard", 1)
        offers = [
            replace(each, resource=name, sharing=sharing.mode, replicas=sharing.replicas, unit=unit)
            for each in offers
        ]
        advertised[name] = sum(offer.count for offer in offers)
    return offers, advertised


def device_gres(pool: Pool, offer: Offer) -> str:
    """The GPUs or MIG instances behind an offer. Beside instances, whole GPUs need a type too."""
    if offer.key != WHOLE:
        return f"gpu:{offer.key}"
    if not pool.has_mig:
        return "gpu"
    # Each detected device takes the longest configured type that is part of its name, and an
    # instance's name starts with its card's. So this must be shorter than any profile (1g.5gb).
    # SchedMD/slurm src/plugins/gres/gpu/gres_gpu.c, _normalize_sys_gres_types
    words = re.findall(r"[a-z][a-z0-9]*", pool.gpu.name.lower())
    return "gpu:" + next((word for word in words if word not in ("nvidia", "tesla")), "nvidia")[:5]


def shared_mib(offer: Offer) -> int:
    """The MiB of one GPU that its MPS jobs may take together."""
    # A sixteenth is headroom for ECC, the driver and the MPS servers.
    return offer.memory * 15 // 16 // MIB
