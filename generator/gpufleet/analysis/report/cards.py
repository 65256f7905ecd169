"""A node's GPUs as the page draws them: left to right is a card's memory."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Block:
    """A whole GPU or a MIG instance, at its place on the card's grid."""

    key: str
    start: int
    size: int
    memory_gb: int
    sharing: str | None
    replicas: int


@dataclass(frozen=True)
class Card:
    label: str
    # The GPUs of one node that this drawing stands for.
    count: int
    mode: Mode
    grid: int
    blocks: tuple[Block, ...]
    # MIG instances that cannot be placed, in which case there are no blocks.
    misfit: str | None
    # On a workstation: who may open it, and its PCI address if the spec pins one.
    users: list[str] | None
    address: str | None


def _mode(pool: Pool, index: int) -> Mode:
    if pool.layouts[index]:
        return "mig"
    return next(offer.sharing or "whole" for offer in pool.offers if offer.key == WHOLE)


def cards(cluster: Cluster, pool: Pool) -> list[Card]:
    access = dict(enumerate(access_to(cluster, pool))) if is_workstation(cluster) else {}
    alike: dict[object, list[int]] = {}
    for index, layout in enumerate(pool.layouts):
        kind = (*layout.items(), *(access[index].users if access else ()))
        alike.setdefault(kind if len(pool.layouts) > _DRAWN_SINGLY else index, []).append(index)
    return [_card(pool, members, access.get(members[0])) for members in alike.values()]


def is_workstation(cluster: Cluster) -> bool:
    return cluster.spec.platform == "workstation"


def _card(pool: Pool, members: list[int], access: Access | None) -> Card:
    first = members[0]
    layout, grid = pool.layouts[first], pool.gpu.layout
    offers = {offer.key: offer for offer in pool.offers}
    size, blocks, misfit = 1, [], None
    if not layout:
        blocks = [_block(offers[WHOLE], 0, 1)]
    elif grid and (placed := arrange(grid, layout)):
        size = grid.memory_slices
        blocks = [_block(offers[i.profile], i.start, i.size) for i in placed]
    else:
        misfit = ", ".join(f"{number} \N{MULTIPLICATION SIGN} {p}" for p, number in layout.items())
    (numbers,) = fold(map(str, members))
    return Card(
        label=f"GPU{'s' * (len(members) > 1)} {numbers.strip('[]')}",
        count=len(members),
        mode=_mode(pool, first),
        grid=size,
        blocks=tuple(blocks),
        misfit=misfit,
        users=access.users if access else None,
        address=access.address if access and len(members) == 1 else None,
    )


def _block(offer: Offer, start: int, size: int) -> Block:
    return Block(offer.key, start, size, offer.memory // GIB, offer.sharing, offer.replicas)
