"""What a pool offers under Slurm, in the names of its generic resources."""

from __future__ import annotations

from dataclasses import replace

from gpufleet.model.cluster import WHOLE, Offer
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
        offers = [
            replace(
                offer,
                resource="mps" if is_mps else "shard",
                sharing=sharing.mode,
                replicas=sharing.replicas,
                unit=max(100 // sharing.replicas, 1) if is_mps else 1,
            )
            for offer in offers
        ]
        advertised[offers[0].resource] = sum(offer.count for offer in offers)
    return offers, advertised
