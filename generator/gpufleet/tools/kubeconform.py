"""Checks manifests with the real kubeconform, in strict mode and offline."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpufleet.findings import UsageError
from gpufleet.parallel import cores
from gpufleet.tools import process
from gpufleet.tools.documents import Json

_SCHEMA_FILE = "schemas/{{.Group}}_{{.ResourceAPIVersion}}_{{.ResourceKind}}.json"


def refusals(documents: Sequence[str], schemas: Mapping[str, Json]) -> dict[str, str]:
    """Why kubeconform refuses each document that it does not accept, from one run.

    `schemas` are by `apiVersion/Kind`. With these as its only location, it downloads nothing.
    """
    if not documents:
        return {}
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as name:
        folder = Path(name)
        (folder / "schemas").mkdir()
        (folder / "objects").mkdir()
        for kind, schema in schemas.items():
            # For the core group, kubeconform's `Group` is the version.
            parts = kind.lower().split("/")
            file = folder / "schemas" / f"{parts[0]}_{parts[-2]}_{parts[-1]}.json"
            file.write_text(json.dumps(schema), encoding="utf-8")
        for index, text in enumerate(documents):
            (folder / "objects" / f"{index}.yaml").write_text(text, encoding="utf-8")
        options = ["-strict", "-verbose", "-output", "json", "-n", str(cores())]
        options += ["-schema-location", _SCHEMA_FILE]
        done = process.run(
            ["kubeconform", *options, "objects"], cwd=folder, env=process.SHORT_GO_RUN
        )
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
