"""Specs, trees and output as they were released. Mend the code, not these files."""

import json
import shutil
from pathlib import Path

import pytest

from tests.compatibility.snapshot import record

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/clusters"))


def lost(released, now, path=""):
    """Where `now` no longer has what was released. Maps may gain keys."""
    if isinstance(released, dict) and isinstance(now, dict):
        pairs = [(key, value, now.get(key, KeyError)) for key, value in released.items()]
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        pairs = list(zip(range(len(now)), released, now, strict=True))
    else:
        return [] if released == now else [f"{path}: {released!r} is now {now!r}"]
    return [loss for key, old, new in pairs for loss in lost(old, new, f"{path}/{key}")]


def test_a_loss_is_noticed_and_a_gain_is_not():
    assert lost({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3}) == []
    assert len(lost({"a": [{"b": 1}], "c": None}, {"a": [{"b": 2}]})) == 2


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_names_paths_flags_and_json_are_as_released(release, tmp_path):
    released = {path.stem: json.loads(path.read_text()) for path in release.glob("*.json")}
    assert len(released) >= 9
    assert lost(released, record(release / "clusters", tmp_path)) == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_tree_is_taken_over_whole(release, repo):
    shutil.copytree(release / "clusters", repo.root / "clusters", dirs_exist_ok=True)
    for folder, listing in json.loads((release / "file-lists.json").read_text()).items():
        repo.write(f"overlays/{folder}/.gpufleet.json", json.dumps(listing))
        for name in listing["files"]:
            repo.write(f"overlays/{folder}/{name}", "as an earlier release wrote it")
    before = repo.files()
    repo.run("render")
    after = repo.files()
    assert before.keys() <= after.keys()
    assert b"as an earlier release wrote it" not in after.values()
