"""How a feature takes part in `import`. Its module `importing` holds one `IMPORTING`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.site import Site
from gpufleet.extension.importing.values import Data
from gpufleet.extension.rules import Outcome

Step = Callable[[Site, Draft], None]


class KindPatching(NamedTuple):
    """How our objects of one kind are made to agree with the site's."""

    # From the site's object and a copy of our `spec`, the merge patch of that `spec`.
    spec_patch: Callable[[Site, Draft, Dumped, Data], Data]
    # Ours is removed where the site has none, as adding it reconfigures nodes or networks.
    only_if_there: bool
    # Whether a setting that `check` refuses may be left out. Otherwise it stays as the site has
    # it, right or wrong, as changing it reconfigures nodes.
    negotiable: bool


class Importing(Struct, frozen=True, kw_only=True):
    """In the order of use. Every feature takes its turn in one field before the next begins."""

    # By an operator's key: the Helm values for it in a document that is no object, or None.
    values_files: Mapping[str, Callable[[Any], Data | None]]
    # These know only the Helm releases.
    read: tuple[Step, ...]
    # It counts only where no node tells the platform.
    suggests_openshift: Callable[[Site, Draft], bool]
    # These know the platform and the machines, and add `selections`.
    nodes: tuple[Step, ...]
    # These write the keys of the spec.
    describe: tuple[Step, ...]
    kinds: Mapping[str, KindPatching]
    # These add patches, and are given what the draft builds.
    patch: tuple[Callable[[Site, Draft, Outcome], None], ...]
    # By the id of a rule that a sound site can break: the reason to ignore it, and a note.
    ignorable: Mapping[str, tuple[str, str]]
