"""The GPU catalogue: cards, and the MIG layouts that they offer."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

_Slices = Annotated[int, Meta(ge=1, le=16)]
_Version = Annotated[str, Meta(pattern=r"^[0-9]{3}(\.[0-9]{1,3}){0,2}$")]
_Line = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=200)]
_Sources = Annotated[dict[str, list[str]], Meta(description="Where each fact comes from.")]
_Unverified = Annotated[list[str], Meta(description="The fields that no source confirmed.")]
_BRANDS = re.compile("nvidia|tesla|geforce|rtx|generation|edition")
MIG_PROFILE_PATTERN = r"^[1-9]g\.[0-9]{1,4}gb([+-][a-z]+(\.[a-z]+)?)?$"


class MigProfile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One size of MIG instance."""

    name: Annotated[str, Meta(pattern=MIG_PROFILE_PATTERN, description="Such as `1g.10gb`.")]
    compute_slices: Annotated[_Slices, Meta(description="The compute slices that it takes.")]
    memory_slices: Annotated[_Slices, Meta(description="Its size on the placement grid.")]
    max_instances: Annotated[_Slices, Meta(description="The most that one GPU holds.")]
    placements: Annotated[
        list[Annotated[str, Meta(pattern=r"^[0-9]{1,2}:[1-9][0-9]?$")]],
        Meta(min_length=1, max_length=16, description="Where it may lie, as `start:size`."),
    ]


class MigLayout(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The grid that a card places MIG instances on."""

    compute_slices: Annotated[_Slices, Meta(description="The card's compute slices.")]
    memory_slices: Annotated[_Slices, Meta(description="The length of the placement grid.")]
    profiles: Annotated[
        list[MigProfile], Meta(min_length=1, max_length=16, description="The card's profiles.")
    ]
    source: _Sources = {}
    unverified_fields: _Unverified = []

    def profile(self, name: str) -> MigProfile | None:
        return next((profile for profile in self.profiles if profile.name == name), None)


class Gpu(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One model of card."""

    name: Annotated[_Line, Meta(description="The name that `nvidia-smi` prints.")]
    pci_device_ids: Annotated[
        list[Annotated[str, Meta(pattern=r"^[0-9a-f]{4}$")]],
        Meta(min_length=1, description="PCI device ids in lower-case hex, without the vendor."),
    ]
    memory_gb: Annotated[int, Meta(ge=1, le=4096, description="Nominal memory.")]
    compute_capability: Annotated[
        str, Meta(pattern=r"^[0-9]{1,2}\.[0-9]$", description="Such as `8.9`.")
    ]
    gfd_product: Annotated[
        _Line | None, Meta(description="The `nvidia.com/gpu.product` label. Default: from `name`.")
    ] = None
    gfd_product_also: Annotated[list[_Line], Meta(description="Other product labels.")] = []
    gfd_family: Annotated[_Line | None, Meta(description="The `gpu.family` label.")] = None
    mps_max_replicas: Annotated[
        Annotated[int, Meta(ge=2, le=1000)] | None,
        Meta(description="The most MPS shares. Default: 48 from capability 7.5, else 16."),
    ] = None
    mig_capable: Annotated[bool, Meta(description="Whether the card has MIG.")] = False
    mig_layout: Annotated[
        str | MigLayout | None,
        Meta(description="The id of a layout in the catalogue, or a layout written out."),
    ] = None
    kernel_module: Annotated[
        Literal["open", "proprietary"] | None,
        Meta(description="The only kernel module that runs it, if not both."),
    ] = None
    oldest_driver: Annotated[_Version | None, Meta(description="Its first driver.")] = None
    newest_driver: Annotated[_Version | None, Meta(description="Its last driver branch.")] = None
    arch: Annotated[
        Literal["amd64", "arm64"], Meta(description="The processor of the nodes that carry it.")
    ] = "amd64"
    multi_node_nvlink: Annotated[
        bool, Meta(description="Whether NVLink joins its nodes, as in an NVL72 rack.")
    ] = False
    source: _Sources = {}
    unverified_fields: _Unverified = []
    note: Annotated[_Line | None, Meta(description="A remark for `gpufleet explain`.")] = None

    @property
    def product(self) -> str:
        # NVIDIA/k8s-device-plugin internal/lm/resource.go
        return self.gfd_product or "-".join(re.sub(r"[^A-Za-z0-9._ -]", "", self.name).split())

    @property
    def capability(self) -> tuple[int, ...]:
        return tuple(int(part) for part in self.compute_capability.split("."))

    @property
    def mig_needs_reset(self) -> bool:
        """From Hopper on, a card enters MIG mode without one."""
        return self.capability == (8, 0)

    @property
    def mps_limit(self) -> int:
        # NVIDIA/k8s-device-plugin cmd/mps-control-daemon/mps/device.go
        return self.mps_max_replicas or (48 if self.capability >= (7, 5) else 16)

    @property
    def layout(self) -> MigLayout | None:
        if isinstance(self.mig_layout, str):
            return catalogue().mig_layouts.get(self.mig_layout)
        return self.mig_layout


class Catalogue(Struct, frozen=True):
    sources: dict[str, str]
    models: dict[str, Gpu]
    mig_layouts: dict[str, MigLayout]


@cache
def catalogue() -> Catalogue:
    data = (Path(__file__).parent / "data" / "gpus.json").read_bytes()
    return msgspec.json.decode(data, type=Catalogue)


def _fold(name: str) -> str:
    return "-".join(name.lower().replace("-", " ").split())


def _by_name(models: Mapping[str, Gpu]) -> dict[str, tuple[str, Gpu]]:
    """Of two cards with one name, the first has less memory, so nothing is promised in excess."""
    names = {
        _fold(name): (gpu_id, gpu)
        for gpu_id, gpu in reversed(list(models.items()))
        for name in (gpu.name, gpu.product, *gpu.gfd_product_also)
    }
    return names | {_fold(gpu_id): (gpu_id, gpu) for gpu_id, gpu in models.items()}


@cache
def _catalogue_by_name() -> dict[str, tuple[str, Gpu]]:
    return _by_name(catalogue().models)


def _words(name: str) -> list[str]:
    """Without the maker and the brand, which tell no two cards apart."""
    return re.findall("[a-z0-9]+", _BRANDS.sub(" ", name[:200].lower()))


@cache
def _catalogue_by_letters() -> dict[str, tuple[str, Gpu]]:
    """A name such as H100 is left out: it is one card's whole name, and part of three others'."""
    found = {}
    for gpu_id, gpu in catalogue().models.items():
        for words in map(_words, (gpu.name, *gpu.gfd_product_also)):
            if similar_gpus(" ".join(words)) == [gpu_id]:
                found["".join(words)] = gpu_id, gpu
    for gpu_id, gpu in catalogue().models.items():
        found |= dict.fromkeys(map("".join, permutations(_words(gpu_id))), (gpu_id, gpu))
    return found


def find_gpu(name: str, own: Mapping[str, Gpu] | None = None) -> tuple[str, Gpu] | None:
    """The id and card for an id, an `nvidia-smi` name or a product label. `own` cards win.

    A part of a name is never enough, since a later catalogue could make it mean two cards.
    """
    folded = _fold(name)
    exact = _by_name(own or {}).get(folded) or _catalogue_by_name().get(folded)
    return exact or _catalogue_by_letters().get("".join(_words(name)))


def with_memory(card: tuple[str, Gpu], mib: int) -> tuple[str, Gpu]:
    """Some cards come in two sizes under one name."""
    twins = [each for each in catalogue().models.items() if each[1].name == card[1].name]
    return min(twins, key=lambda each: abs(each[1].memory_gb * 1024 - mib), default=card)


def _starts(name: str, start: str) -> bool:
    """`sxm` starts `sxm5` and `80` starts `80gb`, but `a10` starts neither `a100` nor `a10g`."""
    rest = name.removeprefix(start)
    is_unit = rest in ("g", "b", "gb") and not start[0].isalpha()
    return name.startswith(start) and (not rest or is_unit or (start.isalpha() and rest.isdigit()))


def similar_gpus(name: str) -> list[str]:
    """The ids that hold every word of `name`: `a100` gives the four A100s."""
    words = _words(re.sub(r"(?i)(?<=[0-9])(?=sxm|pci|nvl)", " ", name[:200]))
    return [
        gpu_id
        for gpu_id in catalogue().models
        if words and all(any(_starts(own, w) for own in _own_words(gpu_id)) for w in words)
    ]


@cache
def _own_words(gpu_id: str) -> set[str]:
    gpu = catalogue().models[gpu_id]
    return {*_words(f"{gpu_id} {gpu.name} {' '.join(gpu.gfd_product_also)}"), f"{gpu.memory_gb}gb"}


def candidate_gpus(name: str) -> list[str]:
    """For a hint: the similar cards, or else those of the same model. Never another model."""
    models = [word for word in _words(name) if re.fullmatch("[a-z]{0,2}[0-9]+[a-z]?", word)]
    return similar_gpus(name) or similar_gpus("".join(models[:1]))


def profile_memory_gb(profile: str) -> int:
    """The nominal memory in a MIG profile's name."""
    return int(profile.partition(".")[2].partition("gb")[0])
