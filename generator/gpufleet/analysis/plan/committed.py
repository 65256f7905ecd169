"""What a commit holds of each cluster: its folder under overlays/, its bases and its spec."""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from gpufleet.analysis.plan import kustomization
from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.extension.built import Built
from gpufleet.extension.planning.changes import Snapshot
from gpufleet.features import FEATURES
from gpufleet.findings import GpufleetError, Place
from gpufleet.kube.kinds import PRUNED
from gpufleet.kube.objects import Object, dig, identity
from gpufleet.model.cluster import Cluster
from gpufleet.model.resolve import resolve
from gpufleet.output.overlays import KUSTOMIZATION
from gpufleet.output.tree import BASES, LISTING, OVERLAYS, Listing, Tree, parse_listing
from gpufleet.platforms.kubernetes.manifests import flaw
from gpufleet.platforms.registry import build
from gpufleet.spec import limits
from gpufleet.spec.loading import cluster_name, load
from gpufleet.spec.nodes import InvalidInput
from gpufleet.spec.repository import CLUSTERS, SPEC_SUFFIXES, UNREADABLE, Repository
from gpufleet.tools.git import Commit

_HIDDEN = re.compile(r"/[_.]")


class CommittedSpecs(Repository):
    """The config repository as it was at a commit. Links are not followed."""

    def __init__(self, commit: Commit, unchanged: Mapping[str, str]) -> None:
        """`unchanged` has names by file, and those files are read only if another names them."""
        super().__init__(commit.folder)
        self._commit = commit
        self._contents = commit.read(
            path
            for path, blob in commit.files.items()
            if path.startswith(f"{CLUSTERS}/") and path not in unchanged
            if _is_spec(path) and blob.size <= limits.SPEC_BYTES
        )

    def _read(self, path: str, at: Place, max_bytes: int) -> bytes:
        blob = self._commit.files.get(path)
        if blob is None or blob.size > max_bytes:
            raise InvalidInput(UNREADABLE.at(at, f"cannot read {path}"))
        return self._contents[path] if path in self._contents else self._commit.read([path])[path]

    @cached_property
    def named(self) -> dict[str, str]:
        """Each cluster's file, by its name."""
        return {cluster_name(self, f): f for f in self._contents if not _HIDDEN.search(f)}

    def compile(self, name: str, likely_file: str = "") -> tuple[Cluster, Built] | None:
        """No rule runs: a spec that a newer rule refuses still tells its nodes and capacity."""
        is_there = likely_file in self._contents and cluster_name(self, likely_file) == name
        file = likely_file if is_there else self.named.get(name)
        loaded = load(self, file, FEATURES.fields) if file else None
        if not (loaded and loaded.spec and loaded.source):
            return None
        cluster, _ = resolve(loaded.spec, loaded.source, FEATURES)
        if not (cluster and cluster.complete):
            return None
        return cluster, build(cluster, self)


class CommittedOverlays:
    def __init__(self, commit: Commit) -> None:
        self._commit = commit
        # The files of each folder directly below overlays/.
        self._folders: dict[str, list[str]] = {}
        for path in commit.files:
            top, _, rest = path.partition("/")
            folder, _, file = rest.partition("/")
            if top == OVERLAYS and file:
                self._folders.setdefault(folder, []).append(file)

    @property
    def clusters(self) -> list[str]:
        """The folders that gpufleet wrote."""
        folders = self._folders.items()
        return [name for name, files in folders if LISTING in files and name[0] not in "_."]

    def listings(self) -> dict[str, Listing]:
        paths = {f"{OVERLAYS}/{name}/{LISTING}": name for name in self.clusters}
        parsed = {paths[path]: _listing(data) for path, data in self._commit.read(paths).items()}
        return {name: listing for name, listing in parsed.items() if listing}

    def holds(self, tree: Tree) -> bool:
        """Whether exactly this tree was committed. It reads nothing."""
        for name, content in {**tree.files, LISTING: tree.listing().encode()}.items():
            blob = self._commit.files.get(f"{OVERLAYS}/{tree.folder}/{name}")
            if blob is None or not blob.holds(content):
                return False
        return True

    @cached_property
    def bases(self) -> dict[str, bytes]:
        """By path below overlays/."""
        return {f"{BASES}/{name}": data for name, data in self._read(BASES).items()}

    def snapshot(self, name: str) -> tuple[Snapshot, dict[str, bytes]]:
        """The files that gpufleet wrote, and all of the folder's, which an overlay may name."""
        everything = self._read(name)
        listing = _listing(everything.pop(LISTING, b""))
        if listing is None:
            return Snapshot(name, everything), everything
        files = {file: everything[file] for file in listing.files if file in everything}
        return Snapshot(name, files, frozenset(listing.executable), listing.about), everything

    def earlier_policies(self, cluster: str) -> list[Object]:
        """Each as it last stood before the commit, whether or not the commit still has it."""
        found: dict[tuple[str, ...], Object] = {}
        paths = [
            f"{OVERLAYS}/{cluster}/{component}/{file}"
            for each in feature_impacts()
            for component, files in each.leftovers.items()
            for file in files
        ]
        for path, data in self._commit.earlier_versions(paths, limits.INPUT_BYTES):
            path = path.removeprefix(f"{OVERLAYS}/")
            files = {**self.bases, path: data}
            # A version that cannot be built was never synced.
            with suppress(kustomization.Unbuildable):
                if path.endswith(KUSTOMIZATION):
                    objects = kustomization.build(files, posixpath.dirname(path))
                else:
                    objects = kustomization.documents(files, path)
                for obj in objects:
                    if not flaw(obj) and not dig(obj, "metadata", "annotations", PRUNED):
                        found.setdefault(identity(obj), obj)
        return list(found.values())

    def _read(self, folder: str) -> dict[str, bytes]:
        top = f"{OVERLAYS}/{folder}/"
        paths = [top + file for file in self._folders.get(folder, ())]
        small = [path for path in paths if self._commit.files[path].size <= limits.INPUT_BYTES]
        return {
            path.removeprefix(top): data.replace(b"\r\n", b"\n")
            for path, data in self._commit.read(small).items()
        }


def _listing(data: bytes) -> Listing | None:
    with suppress(GpufleetError):
        return parse_listing(data, LISTING)
    return None


def _is_spec(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in SPEC_SUFFIXES
