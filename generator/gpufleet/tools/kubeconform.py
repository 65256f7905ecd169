"""Checks manifests with the real kubeconform, in strict mode and offline."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import CompletedProcess

from gpufleet.findings import UsageError
from gpufleet.parallel import cores
from gpufleet.tools import process
from gpufleet.tools.documents import Json

_SCHEMA_FILE = "schemas/{{.Group}}_{{.ResourceAPIVersion}}_{{.ResourceKind}}.json"


def refusals(documents: Sequence[str], schemas: Mapping[str, Json]) -> dict[str, str]:
    """Why kubeconform refuses each document that it does not accept.

    `schemas` are by `apiVersion/Kind`. With these as its only location, it downloads nothing.
    """
    if not documents:
        return {}
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as name:
        folder = Path(name)
        (folder / "schemas").mkdir()
        for kind, schema in schemas.items():
            # For the core group, kubeconform's `Group` is the version.
            parts = kind.lower().split("/")
            file = folder / "schemas" / f"{parts[0]}_{parts[-2]}_{parts[-1]}.json"
            file.write_text(json.dumps(schema), encoding="utf-8")
        return {} if _are_all_valid(documents, folder) else _each_refusal(documents, folder)


def _run(folder: Path, *arguments: str) -> CompletedProcess[str]:
    options = ["-strict", "-output", "json", "-n", str(cores()), "-schema-location", _SCHEMA_FILE]
    return process.run(["kubeconform", *options, *arguments], cwd=folder, env=process.SHORT_GO_RUN)


def _are_all_valid(documents: Sequence[str], folder: Path) -> bool:
    """One file for all is far cheaper, but then a report does not tell which document it means."""
    (folder / "all.yaml").write_text("---\n".join(documents), encoding="utf-8")
    done = _run(folder, "-summary", "all.yaml")
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        counts = {key: n for key, n in json.loads(done.stdout)["summary"].items() if n}
        return done.returncode == 0 and counts == {"valid": len(documents)}
    return False


def _each_refusal(documents: Sequence[str], folder: Path) -> dict[str, str]:
    (folder / "objects").mkdir()
    for index, text in enumerate(documents):
        (folder / "objects" / f"{index}.yaml").write_text(text, encoding="utf-8")
    done = _run(folder, "-verbose", "objects")
    try:
        results = {
            int(Path(result["filename"]).stem): result
            for result in json.loads(done.stdout)["resources"]
        }
        # A document counts as valid only where kubeconform says so: skipped is not valid.
        return {
            text: results[index]["msg"] or results[index]["status"]
            for index, text in enumerate(documents)
            if results[index]["status"] != "statusValid"
        }
    except (ValueError, KeyError, TypeError):
        reason = done.stderr.strip()[:500] or f"exit status {done.returncode}"
        fix = "Install kubeconform 0.7 or newer."
        raise UsageError(f"kubeconform gave no usable report: {reason}", fix) from None
