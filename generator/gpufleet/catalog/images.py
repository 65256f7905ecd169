"""What the stacks' default images are built for."""

from functools import cache, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct


class ImageFacts(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    architectures: list[str]
    source: str
    # The lowest compute capability that it has kernels for, if that excludes a card.
    oldest_capability: str | None = None
    # The highest, if it cannot compile kernels for later cards.
    newest_capability: str | None = None
    # For a driver: how the names of its systems start. Empty where the stack lists them.
    systems: list[str] = []
    # For a driver: the first version that was built for a system, unless all of them were.
    oldest_version: dict[str, str] = {}


@cache
def images() -> dict[str, ImageFacts]:
    """By the image's name, with its tag unless the facts hold for every tag."""
    data = (Path(__file__).parent / "data" / "images.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, ImageFacts])


@lru_cache(maxsize=1024)
def image_facts(reference: str) -> ImageFacts | None:
    """Also for the image on a mirror, or with a digest after its tag."""
    written = reference.partition("@")[0]
    paths = ((name.partition("/")[2], facts) for name, facts in images().items())
    return next((facts for path, facts in paths if written.endswith(f"/{path}")), None)
