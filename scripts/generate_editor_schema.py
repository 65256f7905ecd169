"""The lenient JSON Schema for editors."""

from __future__ import annotations

import json

from gpufleet.spec.schema import editor_schema


def files() -> dict[str, str]:
    return {"schemas/cluster.editor.schema.json": json.dumps(editor_schema(), indent=1) + "\n"}
