"""What one of the site's objects has that ours lacks, as a merge patch."""

from __future__ import annotations

import json
import re
from typing import Any

from gpufleet.importer.policy_fields import is_default
from gpufleet.importer.values import Data
from gpufleet.kube.objects import dig_map, text

Path = tuple[str, ...]
# Written by the API server, kubectl, Helm, OLM and the sync engines, or by gpufleet itself.
_BOOKKEEPING = re.compile(
    r"(?:[^/]*\.)?(?:argoproj\.io|fluxcd\.io|helm\.sh|cattle\.io|operatorframework\.io|gpufleet\.io|"
    r"operators\.coreos\.com|(?:app|kubectl|config)\.kubernetes\.io)/|olm\.|kubernetes\.io/metadata\.name|"
    r"openshift\.io/sa\.scc|pod-security\.kubernetes\.io/|security\.openshift\.io/|operator\.sriovnetwork\.|"
    r"sriovnetwork\.openshift\.io/|name$"
)


def difference(theirs: Data, ours: Data, *, exact: bool, path: Path = ()) -> Data:
    """With `exact`, it also removes what only ours has."""
    patch: Data = {}
    for key, value in theirs.items():
        here, own = (*path, key), ours.get(key)
        if isinstance(value, dict):
            is_set = key.endswith(("nodeSelector", "NodeSelector")) and exact
            if (
                inner := _labels(value, own)
                if is_set
                else difference(value, dig_map(own), exact=exact, path=here)
            ):
                patch[key] = inner
        elif own is None:
            if not is_default(here, value):
                patch[key] = value
        elif not _same(key, value, own) and (exact or value not in ("", [], None)):
            patch[key] = None if value in ("", []) else value
    if exact:
        patch |= {
            k: None for k, v in ours.items() if k not in theirs and not is_default((*path, k), v)
        }
    return patch


def _labels(theirs: Data, ours: Any) -> Data:
    """In a selector an empty value counts, as in `node-role.kubernetes.io/worker: ""`."""
    own = dig_map(ours)
    return {k: v for k, v in theirs.items() if own.get(k) != v} | {
        k: None for k in own if k not in theirs
    }


def _same(key: str, theirs: Any, ours: Any) -> bool:
    if isinstance(theirs, str) and isinstance(ours, str):
        if key == "linkType":
            return theirs.lower() == ours.lower()
        try:
            return bool(theirs == ours or json.loads(theirs) == json.loads(ours))
        except (ValueError, RecursionError):
            return False
    # A number in quotes is a slip, and the API server would refuse it as a patch.
    return bool(theirs == ours or (text(theirs) and text(theirs) == text(ours)))


def metadata_difference(theirs: Data, ours: Data) -> Data:
    """The site's own labels and annotations."""
    patch = {}
    for key in ("labels", "annotations"):
        own = dig_map(ours, "metadata", key)
        written = dig_map(theirs, "metadata", key).items()
        if kept := {k: v for k, v in written if own.get(k) != v and not _BOOKKEEPING.match(k)}:
            patch[key] = kept
    return patch
