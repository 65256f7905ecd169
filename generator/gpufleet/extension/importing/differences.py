"""What one of the site's objects has that ours lacks, as a merge patch."""

import json
import re
from collections.abc import Mapping
from typing import Any

from gpufleet.extension.importing.values import Data
from gpufleet.kube.objects import dig_map, text

Path = tuple[str, ...]
# By the last one or two keys of a field's path. Any other field is empty, false or 0.
Defaults = Mapping[Path, Any]
# Written by the API server, kubectl, Helm, OLM and the sync engines, or by gpufleet itself.
_BOOKKEEPING = re.compile(
    r"(?:[^/]*\.)?(?:argoproj\.io|fluxcd\.io|helm\.sh|cattle\.io|operatorframework\.io|gpufleet\.io|"
    r"operators\.coreos\.com|(?:app|kubectl|config)\.kubernetes\.io)/|olm\.|kubernetes\.io/metadata\.name|"
    r"openshift\.io/sa\.scc|pod-security\.kubernetes\.io/|security\.openshift\.io/|operator\.sriovnetwork\.|"
    r"sriovnetwork\.openshift\.io/|name$"
)


def difference(
    theirs: Data, ours: Data, defaults: Defaults, *, exact: bool, path: Path = ()
) -> Data:
    """With `exact`, it also removes what only ours has."""
    patch: Data = {}
    for key, value in theirs.items():
        here, own = (*path, key), ours.get(key)
        if isinstance(value, dict):
            if exact and key.endswith(("nodeSelector", "NodeSelector")):
                inner = _labels(value, dig_map(own))
            else:
                inner = difference(value, dig_map(own), defaults, exact=exact, path=here)
            if inner:
                patch[key] = inner
        elif own is None:
            if not _is_default(here, value, defaults):
                patch[key] = value
        elif not _same(value, own) and (exact or value not in ("", [], None)):
            patch[key] = None if value in ("", []) else value
    if exact:
        extra = (key for key in ours if key not in theirs)
        patch |= {key: None for key in extra if not _is_default((*path, key), ours[key], defaults)}
    return patch


def _is_default(path: Path, value: Any, defaults: Defaults) -> bool:
    usual = defaults.get(path[-2:], defaults.get(path[-1:]))
    return bool(value == usual or (not value and (usual is None or not isinstance(value, int))))


def _labels(theirs: Data, ours: Data) -> Data:
    """In a selector an empty value counts, as in `node-role.kubernetes.io/worker: ""`."""
    changed = {key: value for key, value in theirs.items() if ours.get(key) != value}
    return changed | {key: None for key in ours if key not in theirs}


def _same(theirs: Any, ours: Any) -> bool:
    if isinstance(theirs, str) and isinstance(ours, str):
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
