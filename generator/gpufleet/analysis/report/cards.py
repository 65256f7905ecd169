"""A node's GPUs as the page draws them: left to right is a card's memory."""

from typing import Literal

from gpufleet.kube.quantities import GIB
from gpufleet.model.cards import Card as Access
from gpufleet.model.cards import cards as access_to
from gpufleet.model.cluster import WHOLE, Cluster, Offer, Pool
from gpufleet.model.mig import arrange
from gpufleet.spec.ranges import fold

Mode = Literal["whole", "mig", "time-slicing", "mps"]
MODES: dict[Mode, str] = {
    "whole": "Whole",
    "mig": "MIG",
    "time-slicing": "Time-sliced",
    "mps": "MPS",
}
# Above this many GPUs in a node, those that are alike are drawn once.
_DRAWN_SINGLY = 16


class Block:
    """A whole GPU or a MIG instance, at its place on the card's grid."""

    def __init__(self, offer: Offer, start: int = 0, size: int = 1) -> None:
        self.key, self.sharing, self.replicas = offer.key, offer.sharing, offer.replicas
        self.memory_gb = offer.memory // GIB
        self.start, self.size = start, size


class Card:
    """One drawing, for the GPUs of a node that have these indexes."""

    def __init__(self, pool: Pool, indexes: list[int], access: Access | None) -> None:
        layout, grid = pool.layouts[indexes[0]], pool.gpu.layout
        offers = {offer.key: offer for offer in pool.offers}
        (numbers,) = fold(map(str, indexes))
        self.count = len(indexes)
        self.label = f"GPU{'s' * (self.count > 1)} {numbers.strip('[]')}"
        self.mode: Mode = "mig" if layout else offers[WHOLE].sharing or "whole"
        # On a workstation: who may open it, and its PCI address if the spec pins one.
        self.users = access.users if access else None
        self.address = access.address if access and self.count == 1 else None
        self.grid, self.blocks, self.misfit = 1, [], None
        if not layout:
            self.blocks = [Block(offers[WHOLE])]
        elif grid and (placed := arrange(grid, layout)):
            self.grid = grid.memory_slices
            self.blocks = [Block(offers[each.profile], each.start, each.size) for each in placed]
        else:
            # MIG instances that cannot be placed.
            self.misfit = ", ".join(f"{n} \N{MULTIPLICATION SIGN} {p}" for p, n in layout.items())


def cards(cluster: Cluster, pool: Pool) -> list[Card]:
    access = dict(enumerate(access_to(cluster, pool))) if is_workstation(cluster) else {}
    alike: dict[object, list[int]] = {}
    for index, layout in enumerate(pool.layouts):
        kind = (*layout.items(), *(access[index].users if access else ()))
        alike.setdefault(kind if len(pool.layouts) > _DRAWN_SINGLY else index, []).append(index)
    return [Card(pool, indexes, access.get(indexes[0])) for indexes in alike.values()]


def is_workstation(cluster: Cluster) -> bool:
    return cluster.spec.platform == "workstation"
