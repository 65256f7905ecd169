import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click

from gpufleet.cli.console import printable, say
from gpufleet.findings import UsageError
from gpufleet.output.install_source import InstallSource, install_source
from gpufleet.output.starter import PIPELINES, REQUIREMENTS, SPECS, Starter, create
from gpufleet.spec import fields
from gpufleet.spec.repository import CLUSTERS, Repository
from gpufleet.tools.checkout import checkout_prefix, origin


@click.command("init")
@click.option(
    "--from",
    "install_from",
    metavar="URL_OR_WHEEL",
    help="Where the pipeline gets gpufleet: a Git URL that ends in @TAG, or a wheel.",
)
@click.option(
    "--ci",
    type=click.Choice([*PIPELINES, "none"]),
    help="The pipeline to write. Default: gitlab if the repository's URL says so, else github.",
)
@click.option(
    "--platform",
    type=click.Choice(["kubernetes", "openshift"]),
    default="kubernetes",
    show_default=True,
)
@click.option(
    "--engine", type=click.Choice(["argocd", "flux"]), default="argocd", show_default=True
)
@click.option("--repo", metavar="URL", help="This repository's URL. Default: the remote origin.")
@click.pass_obj
def command(
    root: Path,
    install_from: str | None,
    ci: str | None,
    platform: str,
    engine: str,
    repo: str | None,
) -> None:
    """Start a config repository: a spec, a Makefile, the editor's schema and a pipeline.

    A file that exists is never changed, and where there are specs, no example is added.

    \b
    Example:
      gpufleet -C gpu-config init --from https://git.example.com/tools/gpufleet.git@v0.1.0
    """
    source = None if install_from is None else install_source(root, install_from)
    url, branch, prefix = _checkout(root, repo)
    starter = Starter(
        platform=platform,
        engine=engine,
        ci=ci or ("gitlab" if re.match(r"([a-z]+://)?[^/:]*gitlab", url) else "github"),
        repo=url if _is(url, fields.GitUrl) else None,
        branch=branch if branch and _is(branch, fields.GitRef) else "main",
        prefix=prefix,
        source=source.requirement if source else None,
    )
    files = starter.files() | (source.files if source else {})
    if _has_specs(root):
        files = {path: content for path, content in files.items() if path not in SPECS}
    created = create(root, files)
    for path in files:
        click.echo(f"{'created' if path in created else 'kept   '} {printable(path)}")
    for number, step in enumerate(_next_steps(root, starter, source, files, created), 1):
        say(f"{number}. {step}")


def _checkout(root: Path, repo: str | None) -> tuple[str, str | None, str]:
    """The repository's URL, its branch, and the way from its top to `root`."""
    remote, branch = origin(root)
    # A clone's URL can hold a token.
    url = re.sub(r"^(https?://)[^/]*@", r"\1", repo or remote or "")
    if repo is not None and not _is(url, fields.GitUrl):
        fix = "Give a URL such as https://git.example.com/team/gpu-config.git."
        raise UsageError("--repo is not a Git URL that a sync engine can read", fix)
    prefix = checkout_prefix(root)
    if not _is(f"{prefix}overlays", fields.Folder):
        fix = "Use a folder whose path has only letters, digits, dots, hyphens and underscores."
        raise UsageError(f'"{prefix}" cannot be a `gitops.path`', fix)
    return url, branch, prefix


def _is(text: str, kind: object) -> bool:
    """Whether a spec would accept `text` for a key of this type."""
    schema = get_args(kind)[1].extra_json_schema
    return len(text) <= schema["maxLength"] and bool(re.fullmatch(schema["pattern"], text))


def _has_specs(root: Path) -> bool:
    """The example extends _site.yaml, so someone else's file of that name counts too."""
    if not (root / CLUSTERS).is_dir():
        return False
    return bool(Repository(root).spec_files()[0]) or any((root / path).exists() for path in SPECS)


def _next_steps(
    root: Path,
    starter: Starter,
    source: InstallSource | None,
    files: dict[str, bytes],
    created: list[str],
) -> Iterator[str]:
    def differs(path: str) -> bool:
        file = root / path
        return path in files and not (file.is_file() and file.read_bytes() == files[path])

    if any(path in created for path in SPECS):
        yield "Describe your nodes in clusters/lab.yaml, and name that file after the cluster."
        if starter.repo is None:
            yield "For Argo CD or Flux, fill in `gitops` in clusters/_site.yaml."
    if source is None:
        if not differs(REQUIREMENTS):
            yield f"Name gpufleet's Git URL or wheel in {REQUIREMENTS}: the pipeline needs it."
    elif differs(REQUIREMENTS):
        yield f"See that {REQUIREMENTS}, which was kept, holds: {source.requirement}"
    elif not source.pinned:
        yield f"End the URL in {REQUIREMENTS} with @TAG, or a new gpufleet can fail old commits."
    pipeline = PIPELINES.get(starter.ci, "")
    if kept := [path for path in (".gitattributes", "Makefile", pipeline) if differs(path)]:
        yield f"To see what {', '.join(kept)} would hold, run init in an empty folder."
    if starter.prefix and pipeline in created:
        yield f"Move {pipeline} to the top of the Git repository, where {starter.ci} looks for it."
    yield f"Run `{'gpufleet' if differs('Makefile') else 'make'} render`, and commit everything."
