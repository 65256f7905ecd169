"""The config repository: which files are clusters, and reading without leaving it."""

import hashlib
import os
import posixpath
import stat
from contextlib import suppress
from pathlib import Path

from gpufleet.findings import Finding, Place, Rule, UsageError
from gpufleet.spec import limits
from gpufleet.spec.nodes import InvalidInput, Node
from gpufleet.spec.reader import TOO_LARGE, decode, parse, unwritable

CLUSTERS = "clusters"
SPEC_SUFFIXES = (".yaml", ".yml", ".json")

UNREADABLE = Rule(
    "file-not-readable",
    "A spec, or a file that it names, is missing or is not a plain file.",
    "Give the path of a file, relative to the file that names it.",
)
OUTSIDE = Rule(
    "path-outside-repository",
    "A pull request could otherwise copy any file of the CI machine into the output.",
    "Move the file into the repository, and name it by a relative path.",
)
FLUX_SYSTEM = Rule(
    "flux-system-in-clusters",
    "Flux takes all YAML under its bootstrap path for manifests, and specs are not manifests.",
    "Bootstrap Flux at another path, such as --path=flux/<cluster>, and delete this folder.",
    "fluxcd/flux2 pkg/manifestgen/sync/sync.go",
)


class Repository:
    """Paths here are relative to the root, with forward slashes. Each file is parsed once."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._parsed: dict[tuple[str, int], tuple[list[Node], list[Finding]]] = {}
        self._digests: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        # The digest of each file that was asked for since the caller last replaced this.
        self.inputs: dict[str, str] = {}

    def require_clusters(self) -> Path:
        top = self.root / CLUSTERS
        if not top.is_dir():
            raise UsageError(
                f"{self.root} has no {CLUSTERS}/ folder",
                "Run this in a config repository, name one with -C, or start one: gpufleet init.",
            )
        return top

    def spec_files(self) -> tuple[list[str], list[Finding]]:
        """Every file that is a cluster, in order, and what is wrong with the folders."""
        top = self.require_clusters()
        if not top.resolve().is_relative_to(self.root):
            return [], [OUTSIDE.at(Place(CLUSTERS), f"{CLUSTERS} links outside the repository")]
        files, findings = [], []
        for folder, folders, names in os.walk(top, onerror=_raise):
            here = Path(folder).relative_to(self.root).as_posix()
            for name in sorted(folders):
                place = Place(f"{here}/{name}")
                if name == "flux-system":
                    findings.append(FLUX_SYSTEM.at(place, "Flux was bootstrapped into clusters/"))
                elif _is_listed(name) and os.path.islink(os.path.join(folder, name)):
                    fix = "Make it a real folder, or start its name with _."
                    findings.append(UNREADABLE.at(place, "a linked folder is not searched", fix))
            folders[:] = [name for name in folders if _is_listed(name) and name != "flux-system"]
            files += [
                f"{here}/{name}"
                for name in names
                if _is_listed(name) and name.lower().endswith(SPEC_SUFFIXES)
            ]
        return sorted(files), findings

    def resolve(self, written: str, at: Place) -> str:
        """The path of a file that the file at `at` names."""
        written = written.replace("\\", "/")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(at.file), written))
        if path.split("/")[0] in ("", "..") or ".git" in path.split("/"):
            raise InvalidInput(OUTSIDE.at(at, f'"{written}" is outside the repository'))
        return path

    def documents(
        self, path: str, at: Place, max_bytes: int = limits.SPEC_BYTES
    ) -> tuple[list[Node], list[Finding]]:
        """The YAML documents of `path`. A file that cannot be opened is reported at `at`."""
        if (path, max_bytes) not in self._parsed:
            text = decode(self.read(path, at, max_bytes), path)
            # Without aliases, a value takes at least two bytes.
            most = limits.SPEC_NODES + (len(text) // 2 if max_bytes > limits.SPEC_BYTES else 0)
            documents, findings = parse(text, path, max_nodes=min(most, limits.ADDED_VALUES))
            findings += [found for document in documents for found in unwritable(document)]
            self._parsed[path, max_bytes] = documents, findings
        self.inputs[path] = self._digests[path]
        return self._parsed[path, max_bytes]

    def forget(self, path: str) -> None:
        """Frees a cluster's own file, so that memory does not grow with the fleet."""
        self._parsed.pop((path, limits.SPEC_BYTES), None)

    def read(self, path: str, at: Place, max_bytes: int) -> bytes:
        content = self._read(path, at, max_bytes)
        self.inputs[path] = self._digests[path] = hashlib.sha256(
            content.replace(b"\r\n", b"\n")
        ).hexdigest()
        return content

    def digest(self, path: str) -> str:
        """As in `inputs`. Empty for a file that cannot be read."""
        if path not in self._digests:
            with suppress(InvalidInput):
                self.read(path, Place(path), limits.INPUT_BYTES)
        return self._digests.get(path, "")

    def _real(self, path: str) -> str:
        """With links resolved. Most files share their folder, and are no link themselves."""
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = os.path.realpath(os.path.join(self.root, folder))
        real = os.path.join(self._folders[folder], name)
        return os.path.realpath(real) if name in ("", ".", "..") or os.path.islink(real) else real

    def _read(self, path: str, at: Place, max_bytes: int) -> bytes:
        try:
            real, top = self._real(path), os.path.join(self.root, "")
            if not f"{real}{os.sep}".startswith(top) or ".git" in real[len(top) :].split(os.sep):
                raise InvalidInput(OUTSIDE.at(at, f"{path} links outside the repository"))
            status = os.stat(real)
            if not stat.S_ISREG(status.st_mode):
                raise InvalidInput(UNREADABLE.at(at, f"{path} is not a plain file"))
            if status.st_size > max_bytes:
                raise InvalidInput(TOO_LARGE.at(at, f"{path} is over {max_bytes >> 20} MiB"))
            with open(real, "rb", buffering=0) as file:
                return file.read()
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InvalidInput(UNREADABLE.at(at, f"cannot read {path}: {reason}")) from None


def _is_listed(name: str) -> bool:
    return not name.startswith(("_", "."))


def _raise(error: OSError) -> None:
    # A folder skipped in silence would make its clusters look deleted.
    raise error
