"""Facts about the Git checkout around a config repository. Neither Git nor one is required."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from gpufleet.tools.process import run


def checkout_prefix(root: Path) -> str:
    """The way from the top of the checkout to `root`: `infra/gpu/`, or nothing."""
    top = next((each for each in (root, *root.parents) if os.path.lexists(each / ".git")), root)
    return "".join(f"{part}/" for part in root.relative_to(top).parts)


def origin(root: Path) -> tuple[str | None, str | None]:
    """The URL of the remote `origin`, and its default branch."""
    if not shutil.which("git"):
        return None, None
    folder = next(each for each in (root, *root.parents) if each.is_dir())
    url = run(["git", "config", "--get", "remote.origin.url"], cwd=folder).stdout.strip()
    head = run(["git", "symbolic-ref", "-q", "refs/remotes/origin/HEAD"], cwd=folder).stdout.strip()
    return url or None, head.removeprefix("refs/remotes/origin/") or None
