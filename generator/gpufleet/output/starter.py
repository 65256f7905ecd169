"""The files that start a config repository. Writing them overwrites nothing."""

import json
import os
import textwrap
from pathlib import Path

import jinja2
from msgspec import Struct
from msgspec.structs import asdict

from gpufleet.catalog.stacks import stacks
from gpufleet.findings import GpufleetError
from gpufleet.output.commented_yaml import commented_yaml
from gpufleet.output.writer import write_new
from gpufleet.spec.schema import editor_schema
from gpufleet.yamltext import quote

SCHEMA = "schemas/cluster.editor.schema.json"
REQUIREMENTS = "gpufleet-requirements.txt"
SPECS = {"clusters/_site.yaml": "site.yaml", "clusters/lab.yaml": "cluster.yaml"}
PIPELINES = {"github": ".github/workflows/gpufleet.yml", "gitlab": ".gitlab-ci.yml"}
_FILES = {
    "README.md": "README.md",
    "Makefile": "Makefile",
    REQUIREMENTS: "requirements.txt",
    ".gitattributes": "gitattributes",
    ".vscode/settings.json": "vscode.json",
}
# Go verifies each against its checksum database.
_TOOLS = {
    "kustomize": "sigs.k8s.io/kustomize/kustomize/v5@v5.8.1",
    "kubeconform": "github.com/yannh/kubeconform/cmd/kubeconform@v0.7.0",
}
# Versions that every operator of the newest stack supports.
_VERSIONS = {"openshift": "4.20", "kubernetes": "1.34"}
# Of blocks, variables and comments. GitHub's expressions have Jinja's usual braces.
_DELIMITERS = ("<%", "%>", "<%=", "%>", "<%#", "%>")


class Starter(Struct, frozen=True):
    """`branch` and `prefix` go into scripts, so they must be what the spec's `gitops` accepts."""

    platform: str = "kubernetes"
    engine: str = "argocd"
    ci: str = "github"
    repo: str | None = None
    branch: str = "main"
    # From the top of the Git repository to the config repository, ending in a slash.
    prefix: str = ""
    # A line of a pip requirements file, and that file.
    source: str | None = None
    requirements: str = REQUIREMENTS

    def files(self) -> dict[str, bytes]:
        environment = jinja2.Environment(
            *_DELIMITERS,
            loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates" / "starter"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters["yaml"] = quote
        values = asdict(self) | {
            "schema": SCHEMA,
            "stack": next(iter(stacks())),
            "version": _VERSIONS[self.platform],
            "gitops": self._gitops(),
            "tools": _TOOLS,
            "tools_key": "-".join(module.rpartition("@")[2] for module in _TOOLS.values()),
            "unnamed": f"Name gpufleet's Git URL or wheel in {self.requirements}.",
        }
        pipeline = {PIPELINES[self.ci]: f"{self.ci}.yml"} if self.ci in PIPELINES else {}
        texts = {
            path: environment.get_template(template).render(values)
            for path, template in (SPECS | _FILES | pipeline).items()
        }
        texts[SCHEMA] = json.dumps(editor_schema(), indent=1) + "\n"
        return {path: text.encode() for path, text in texts.items()}

    def _gitops(self) -> str:
        """The only keys of the specs that hold a user's text. Without a URL they are a comment."""
        settings = {
            "engine": self.engine,
            "repo": self.repo or "https://git.example.com/team/gpu-config.git",
            "revision": self.branch,
            "path": f"{self.prefix}overlays",
        }
        comments = {"engine": "argocd or flux", "repo": "this repository"}
        text = commented_yaml({"gitops": settings}, {("gitops", k): v for k, v in comments.items()})
        return textwrap.indent(text, "" if self.repo else "# ").rstrip()


def create(root: Path, files: dict[str, bytes]) -> list[str]:
    """Writes the files that do not exist, and returns their paths."""
    new = [path for path in files if not os.path.lexists(root / path)]
    for folder in sorted({root / parent for path in new for parent in Path(path).parents}):
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            message = f"{folder} is a link or a file, where a folder must be"
            raise GpufleetError(message, "Move it away, and run this again.")
    for path in new:
        write_new(root / path, files[path])
    return new
