"""The published JSON Schemas."""

from __future__ import annotations

import json

from gpufleet.spec.schema import editor_schema, strict_schema


def files() -> dict[str, str]:
    schemas = {"cluster": strict_schema(), "cluster.editor": editor_schema()}
    return {
        f"schemas/{name}.schema.json": json.dumps(schema, indent=1) + "\n"
        for name, schema in schemas.items()
    }
