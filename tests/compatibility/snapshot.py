"""What users' repositories and scripts rely on, as data.

`python -m tests.compatibility.snapshot FOLDER` records it for the specs in FOLDER/clusters. Do that
for a new folder when a release adds to the interface, and never for one that is released.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import click

from gpufleet.cli.main import cli
from gpufleet.kube.objects import describe
from gpufleet.output.tree import written_folders
from gpufleet.platforms.registry import all_rules
from tests.support.history import History

# Text for people, which may be reworded.
PROSE = {"message", "fix", "summary", "reason", "cause", "against", "why"}

ON_KUBERNETES = ["a30-mig", "dgx-airgap", "mixed-prod", "t4-lab"]


def without_prose(value):
    if isinstance(value, dict):
        return {k: "" if k in PROSE else without_prose(item) for k, item in value.items()}
    return [without_prose(item) for item in value] if isinstance(value, list) else value


def options(command, context):
    """Each flag with its choices, and each subcommand with its own."""
    found = {
        flag: dict.fromkeys(getattr(parameter.type, "choices", ()), True)
        for parameter in command.params
        for flag in parameter.opts
        if flag.startswith("-")
    }
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        found[name] = options(command.get_command(context, name), context)
    return found


def record(clusters, scratch):
    repo = History(scratch)
    shutil.copytree(clusters, repo.root / "clusters", dirs_exist_ok=True)
    repo.commit()

    def printed(*args):
        result = repo.run(*args, "--format", "json", status=None)
        return {"status": result.exit_code, "output": without_prose(json.loads(result.stdout))}

    listings = written_folders(repo.root / "overlays")
    facts = {
        "file-lists": {folder: json.loads(each.encode()) for folder, each in listings.items()},
        "objects": {name: sorted(map(describe, repo.objects(name))) for name in ON_KUBERNETES},
        "commands": options(cli, click.Context(cli)),
        "rules": {rule.id: True for rule in all_rules().values()},
        "check": printed("check"),
        "capacity": printed("capacity"),
    }
    repo.write("nodes.json", '{"kind": "List", "items": []}')
    facts["drift"] = printed("drift", "t4-lab", "--nodes", repo.root / "nodes.json")
    repo.edit("clusters/dgx-airgap.yaml", "vfs: 8", "vfs: 16")
    facts["plan"] = printed("plan", "dgx-airgap", "--base", "HEAD", "--fail-on", "reboot")
    repo.edit("clusters/t4-lab.yaml", "gpu: t4", "gpu: t44")
    facts["check-error"] = printed("check", "t4-lab")
    return facts


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in record(folder / "clusters", Path(scratch)).items():
            (folder / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")
