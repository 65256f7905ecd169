"""Facts about the Git checkout around a config repository. Neither Git nor one is required."""

import os
import shutil
from pathlib import Path

from gpufleet.tools.process import run

_LOCAL = "refs/heads/"
_ORIGIN = "refs/remotes/origin/"


def checkout_prefix(root: Path) -> str:
    """The way from the top of the checkout to `root`: `infra/gpu/`, or nothing."""
    top = next((each for each in (root, *root.parents) if os.path.lexists(each / ".git")), root)
    return "".join(f"{part}/" for part in root.relative_to(top).parts)


def origin(root: Path) -> tuple[str | None, str | None]:
    """The URL of the remote `origin`, and its default branch."""
    if not shutil.which("git"):
        return None, None
    folder = next(each for each in (root, *root.parents) if each.is_dir())

    def git(*arguments: str) -> str:
        return run(["git", *arguments], cwd=folder).stdout.strip()

    head = git("symbolic-ref", "-q", f"{_ORIGIN}HEAD").removeprefix(_ORIGIN)
    if not head:
        # Only a clone of a repository with commits knows the remote's default.
        current = git("symbolic-ref", "-q", "HEAD")
        refs = [current, *git("for-each-ref", "--format=%(refname)", _LOCAL, _ORIGIN).split()]
        names = [ref.removeprefix(_LOCAL).removeprefix(_ORIGIN) for ref in refs]
        head = next((name for name in ("main", "master") if name in names), names[0])
    return git("config", "--get", "remote.origin.url") or None, head or None
