"""Which clusters a command leaves out: those that no change reaches, and those of other shards."""

import zlib
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path

from msgspec import Struct

from gpufleet.output.records import RECORDS, Record, digest_of, parse_records
from gpufleet.output.tree import BASES, OVERLAYS
from gpufleet.spec.repository import Repository


class Scope(Struct, frozen=True, dict=True):
    # The name of each cluster that nothing has reached since the base, by its spec's file.
    unchanged: dict[str, str] = {}
    # This job's number from 1, and how many there are.
    shard: tuple[int, int] = (1, 1)
    # What may differ from the base: `path` for a file or a part of a folder, and `path/` for all
    # of a folder. None without a base.
    changed: frozenset[str] | None = None
    # The clusters that no change reaches, but for which the base has no record that holds.
    doubted: int = 0

    @cached_property
    def skipped(self) -> frozenset[str]:
        return frozenset(filter(self.is_in_shard, self.unchanged.values()))

    @property
    def is_whole(self) -> bool:
        return not self.unchanged and self.shard[1] == 1

    def is_in_shard(self, name: str) -> bool:
        """By its name alone, so that every job and every command agree."""
        return zlib.crc32(name.encode(errors="replace")) % self.shard[1] == self.shard[0] - 1

    def may_differ(self, path: str) -> bool:
        if self.changed is None or path in self.changed:
            return True
        return any(f"{folder}/" in self.changed for folder in _ancestors(path))


EVERYTHING = Scope()


def _ancestors(path: str) -> Iterable[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path


def _with_ancestors(paths: set[str]) -> frozenset[str]:
    holders = {folder for path in paths for folder in _ancestors(path)}
    return frozenset({*paths, *holders, *(f"{path}/" for path in paths)})


def since(root: Path, ref: str, shard: tuple[int, int], meanwhile: Callable[[], object]) -> Scope:
    """A cluster is unchanged only if this very gpufleet rendered the base's folder from the files
    that are here now, and Git has seen no change to any of them.

    `meanwhile` runs while Git looks at every rendered file.
    """
    from concurrent.futures import ThreadPoolExecutor

    from gpufleet.tools import git

    repository = Repository(root)
    root, commit = repository.root, git.commit_of(repository.root, ref)
    with ThreadPoolExecutor() as pool:
        looks = [pool.submit(git.edited_since, root, commit), pool.submit(git.unwatched, root)]
        files = set(repository.spec_files()[0])
        ids = git.entries(root, commit, f"{OVERLAYS}/", f"{OVERLAYS}/{BASES}/")
        stored = git.read_commit(root, commit, [RECORDS])
        records = parse_records(b"".join(stored.read(stored.files.keys() & {RECORDS}).values()))
        sound = [r for r in records if r.inputs[0] in files and _holds(r, repository, ids)]
        meanwhile()
        scope = Scope({}, shard, _with_ancestors(looks[0].result() | looks[1].result()))

    may_differ = cache(scope.may_differ)

    def is_reached(record: Record) -> bool:
        folders = (f"{OVERLAYS}/{name}" for name in (record.name, record.base) if name)
        return any(map(may_differ, (*record.inputs, *folders)))

    unchanged = {record.inputs[0]: record.name for record in sound if not is_reached(record)}
    rest = files - unchanged.keys()
    rest -= {each.inputs[0] for each in records if each.inputs[0] in rest and is_reached(each)}
    doubted = sum(not may_differ(file) for file in rest)
    return Scope(unchanged, shard, scope.changed, doubted)


def _holds(record: Record, repository: Repository, ids: dict[str, str]) -> bool:
    inputs = {path: repository.digest(path) for path in record.inputs}
    folder, base = (ids.get(f"{OVERLAYS}/{name}", "") for name in (record.name, record.base))
    return record.digest == digest_of(record.name, inputs, folder, base if record.base else "")
