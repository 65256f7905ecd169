"""Trees of the first release have no release.yaml: only their README names a chart's version."""

import shlex
from collections.abc import Mapping
from contextlib import suppress


def release_in_readme(files: Mapping[str, bytes], values_file: str) -> dict[str, str | None]:
    """What release.yaml would hold, from the Helm command that reads these values."""
    for line in reversed(files.get("README.md", b"").decode(errors="replace").splitlines()):
        with suppress(ValueError):
            match shlex.split(line) if line.startswith("helm ") else ():
                case ["helm", "upgrade", "--install", name, chart, *rest]:
                    options = dict(zip(rest[::2], rest[1::2], strict=False))
                    if options.get("-f") == values_file:
                        return {
                            "name": name,
                            "repository": options.get("--repo") or chart.rpartition("/")[0],
                            "version": options.get("--version"),
                            "namespace": options.get("-n"),
                        }
    return {}
