"""Reads a commit through Git's plumbing, which touches neither the work tree nor the index."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from gpufleet.findings import GpufleetError, UsageError
from gpufleet.tools.process import require

_FILE_MODES = {b"100644": False, b"100755": True}


class Blob(NamedTuple):
    id: str
    size: int
    executable: bool

    def holds(self, content: bytes) -> bool:
        """Without reading it: a blob's id is a hash of its content."""
        if len(content) != self.size:
            return False
        algorithm = "sha1" if len(self.id) == 40 else "sha256"
        data = b"blob %d\0%b" % (len(content), content)
        return hashlib.new(algorithm, data, usedforsecurity=False).hexdigest() == self.id


class Commit(Struct, frozen=True):
    """One folder of one commit. Paths are relative to that folder."""

    folder: Path
    id: str
    # Plain files only, so no path here leads through a link or into a submodule.
    files: dict[str, Blob]

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        blobs = {path: self.files[path] for path in paths}
        stream = self._cat_file("--batch", (blob.id for blob in blobs.values()))
        contents, start = {}, 0
        for path, blob in blobs.items():
            header = f"{blob.id} blob {blob.size}\n".encode()
            if not stream.startswith(header, start):
                fix = "Fetch the base again, without --filter."
                raise GpufleetError(f"Git lacks the content of {path} at {self.id[:12]}", fix)
            start += len(header)
            contents[path] = stream[start : start + blob.size]
            start += blob.size + 1
        return contents

    def earlier_versions(self, paths: Iterable[str], max_bytes: int) -> list[tuple[str, bytes]]:
        """What these files held before each edit or deletion on this branch, the newest first.

        It goes as far back as the clone does.
        """
        options = ["--first-parent", "-m", "--diff-filter=MD", "--no-renames", "--relative"]
        options += ["--raw", "-z", "--no-abbrev", "--format="]
        # A user's `log.showSignature` or `log.follow` would change the output.
        options += ["--no-show-signature", "--no-follow"]
        literal = [f":(literal){path}" for path in paths]
        fields = _output(self.folder, "log", *options, self.id, "--", *literal).split(b"\0")
        blobs = {
            about.split()[2].decode(): os.fsdecode(path)
            for about, path in zip(fields[::2], fields[1::2], strict=False)
        }
        listed = self._cat_file("--batch-check", blobs).decode()
        sizes = {w[0]: int(w[2]) for w in map(str.split, listed.splitlines()) if w[1] == "blob"}
        files = {blob: Blob(blob, size, False) for blob, size in sizes.items() if size <= max_bytes}
        contents = Commit(self.folder, self.id, files).read(files)
        return [(blobs[blob], data) for blob, data in contents.items()]

    def _cat_file(self, option: str, ids: Iterable[str]) -> bytes:
        request = "".join(f"{blob}\n" for blob in ids).encode()
        return _output(self.folder, "cat-file", option, stdin=request) if request else b""


def commit_of(folder: Path, ref: str) -> str:
    """Its id. `folder` may lie anywhere in a repository."""
    inside = _git(folder, "rev-parse", "--is-inside-work-tree")
    if inside.stdout.strip() != b"true":
        raise UsageError(
            f"Git finds no repository at {folder}: {_complaint(inside)}",
            "Run this in a clone, or compare with a dump: gpufleet plan CLUSTER --live FILE.",
        )
    return _resolve(folder, ref)


def entries(folder: Path, commit: str, *inner: str) -> dict[str, str]:
    """The id of each thing directly in these folders of a commit, by its path."""
    lines = _output(folder, "ls-tree", "-z", commit, "--", *(f"./{path}" for path in inner))
    pairs = (line.partition("\t") for line in os.fsdecode(lines).split("\0")[:-1])
    return {path: about.rpartition(" ")[2] for about, _, path in pairs}


def edited_since(folder: Path, commit: str) -> set[str]:
    """The tracked paths below `folder` that may differ from the commit."""
    prefix = os.fsdecode(_output(folder, "rev-parse", "--show-prefix")).removesuffix("\n")
    plain = ["-z", "--no-renames", "--ignore-submodules=none"]
    committed = _output(folder, "diff-tree", "-r", "--name-only", *plain, commit, "HEAD", "--", ".")
    status = _output(folder, "status", "--porcelain", *plain, "--untracked-files=no", "--", ".")
    paths = [*committed.split(b"\0")[:-1], *(line[3:] for line in status.split(b"\0")[:-1])]
    return {os.fsdecode(path)[len(prefix) :] for path in paths}


def unwatched(folder: Path) -> set[str]:
    """What Git does not track, or has been told not to look at. A folder stands for all in it."""
    lines = b"\0" + _output(folder, "ls-files", "-z", "-v", "--cached", "--others", "--directory")
    paths = (os.fsdecode(path).rstrip("/") for path in re.findall(b"\0[^H] ([^\0]+)", lines))
    return {"" if path == "." else path for path in paths}


def commits_that_changed(folder: Path, paths: list[str], most: int = 20) -> Iterator[Commit]:
    """The newest on any branch, or on the way in by a merge or a rebase that is not finished."""
    heads = ["--all", "--ignore-missing", "HEAD", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD"]
    request = "".join(["--\n", *(f":(literal){path}\n" for path in paths if path.isprintable())])
    options = [f"--max-count={most}", "--full-history", *heads, "--stdin"]
    for commit in _output(folder, "rev-list", *options, stdin=os.fsencode(request)).split():
        yield read_commit(folder, commit.decode())


def read_commit(folder: Path, commit: str, only: Sequence[str] = ()) -> Commit:
    files, paths = {}, [f"./{path}" for path in only]
    for line in _output(folder, "ls-tree", "-r", "-l", "-z", commit, "--", *paths).split(b"\0")[
        :-1
    ]:
        about, _, path = line.partition(b"\t")
        mode, _, blob, size = about.split()
        if mode in _FILE_MODES:
            known_size = int(size) if size.isdigit() else 0
            files[os.fsdecode(path)] = Blob(blob.decode(), known_size, _FILE_MODES[mode])
    return Commit(folder, commit, files)


def is_ignored(folder: Path, path: str) -> bool:
    return _git(folder, "check-ignore", "--quiet", "--", path).returncode == 0


def _resolve(folder: Path, ref: str) -> str:
    if not ref or ref.startswith("-") or "\0" in ref:
        raise UsageError(f'"{ref}" cannot be a Git ref', "Name a branch, a tag or a commit.")
    if commit := _commit_id(folder, ref):
        return commit
    if _commit_id(folder, f"origin/{ref}"):
        raise UsageError(f'there is no commit "{ref}"', f'Did you mean "origin/{ref}"?')
    if not _commit_id(folder, "HEAD"):
        raise UsageError("the repository has no commits yet", "Commit once, to have a base.")
    if _output(folder, "rev-parse", "--is-shallow-repository").strip() == b"true":
        raise UsageError(
            f'there is no commit "{ref}" in this shallow clone',
            "Fetch it: `git fetch origin BRANCH`, then --base FETCH_HEAD. In CI, clone the whole "
            "history: `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab.",
        )
    fix = "Run `git fetch`; `git branch --all` lists the branches."
    raise UsageError(f'there is no commit "{ref}"', fix)


def _commit_id(folder: Path, ref: str) -> str | None:
    # In two steps, since a suffix would become part of a ref such as `:/text`.
    for suffix in ("", "^{commit}"):
        ref = _git(folder, "rev-parse", "--verify", "--quiet", ref + suffix).stdout.decode().strip()
        if not ref.isalnum():
            return None
    return ref


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    command = [require("git"), "--no-optional-locks", *arguments]
    # In a hook these are relative to the top of the work tree, and would hide a subfolder.
    hidden = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE") if "GIT_PREFIX" in os.environ else ()
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    return subprocess.run(command, cwd=folder, input=stdin, env=env, capture_output=True)


def _output(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    done = _git(folder, *arguments, stdin=stdin)
    if done.returncode != 0:
        message = f"git {arguments[0]} failed: {_complaint(done)}"
        raise GpufleetError(message, "Mend the repository, or clone it again.")
    return done.stdout


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(done.stderr.decode(errors="replace").split()) or "it has no work tree"
