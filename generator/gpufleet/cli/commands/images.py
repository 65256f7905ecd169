import re
from pathlib import Path

import click

from gpufleet.cli import options
from gpufleet.cli.console import say
from gpufleet.cli.findings import stop_on_errors
from gpufleet.extension.built import Built
from gpufleet.findings import UsageError, listing
from gpufleet.kube.image_names import copy_pair, on_mirror
from gpufleet.kube.objects import dig
from gpufleet.model.cluster import Cluster
from gpufleet.pipeline import compile_one
from gpufleet.platforms.kubernetes import imageset
from gpufleet.platforms.kubernetes.images import pulled_images
from gpufleet.spec.repository import Repository


@click.command("images")
@options.cluster
@click.option("--mapping", is_flag=True, help="Add each image's name on the mirror, after a space.")
@click.option(
    "--kernel",
    "kernels",
    metavar="VERSION",
    multiple=True,
    help="For precompiled drivers: what `uname -r` prints on the nodes. May be repeated.",
)
@click.option("--strict", is_flag=True, help="Fail if the list is known to be incomplete.")
@click.pass_obj
def command(root: Path, name: str, mapping: bool, kernels: tuple[str, ...], strict: bool) -> None:
    """List every image that a cluster pulls, by its public name.

    What the spec cannot tell is said on stderr.

    \b
    Example:
      gpufleet images dgx-airgap
      gpufleet images dgx-airgap --mapping
    """
    for kernel in kernels:
        if not re.fullmatch(r"[0-9][-\w.]{0,80}", kernel, re.ASCII):
            fix = "Give --kernel what `uname -r` prints, such as 6.8.0-60-generic."
            raise UsageError(f'"{kernel}" cannot be part of an image tag', fix)
    compiled = compile_one(Repository(root), name)
    stop_on_errors(compiled.findings)
    assert compiled.outcome
    cluster, built = compiled.outcome.cluster, compiled.outcome.built
    if not cluster.is_kube:
        say(f"{name} is a {cluster.spec.platform} cluster, which pulls no images.")
        return
    images = pulled_images(cluster, built, kernels)
    for line in _mapping(cluster, images.references) if mapping else images.references:
        click.echo(line)
    _say_who_else_pulls(cluster, built)
    for gap in images.gaps:
        say(f"warning: {gap}")
    if strict and images.gaps:
        raise click.exceptions.Exit(1)


def _mapping(cluster: Cluster, references: list[str]) -> list[str]:
    if cluster.spec.airgap is None:
        fix = f"Set `airgap.registry` in {cluster.source.file}, or leave --mapping out."
        raise UsageError(f"cluster {cluster.name} has no mirror to map its images to", fix)
    registry = cluster.spec.airgap.registry
    if inside := [each for each in references if on_mirror(each, registry) == each]:
        say(f"note: Already inside, so not to be copied: {listing(inside)}.")
    return [" ".join(copy_pair(each, registry)) for each in references if each not in inside]


def _say_who_else_pulls(cluster: Cluster, built: Built) -> None:
    if packages := [dig(obj, "spec", "name") for obj in built.objects("Subscription")]:
        file = f"overlays/{cluster.name}/{imageset.FILE}"
        how = f"use {file}" if cluster.spec.airgap else f"set `airgap` to get {file}"
        say(
            f"note: OLM pulls {listing(packages, 12)} and their operands by digests that only "
            f"its catalogs know. To mirror them, {how}."
        )
    if others := [key for key, operator in cluster.operators.items() if not operator.installed]:
        say(f"note: Not listed, since someone else installs it: the {listing(others)} operator.")
