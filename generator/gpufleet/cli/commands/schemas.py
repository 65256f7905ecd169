import click

from gpufleet.catalog.upstream import upstream_files
from gpufleet.cli.console import say
from gpufleet.findings import count
from gpufleet.tools.downloads import cache_folder
from gpufleet.tools.schema_set import upstream_schemas


@click.group("schemas")
def command() -> None:
    """Manage the cache of schemas that `validate` uses.

    \b
    Example:
      gpufleet schemas pull
    """


@command.command()
def pull() -> None:
    """Download upstream's CRDs, verify their checksums and convert them to strict schemas.

    After this, `validate` needs no network. GPUFLEET_MIRROR names a folder or URL to read
    instead of GitHub, and GPUFLEET_CACHE the folder to fill.

    \b
    Example:
      GPUFLEET_MIRROR=/srv/mirror gpufleet schemas pull
    """
    from concurrent.futures import ThreadPoolExecutor

    files = [file for file in upstream_files() if file.kinds]
    with ThreadPoolExecutor(4) as pool:
        schemas = sum(map(len, pool.map(upstream_schemas, files)))
    say(f"{count(schemas, 'schema')} from {count(len(files), 'file')} are in {cache_folder()}")


@command.command("list")
def list_files() -> None:
    """Print the checksum and path of each file that a mirror must hold.

    \b
    Example:
      gpufleet schemas list | (cd /srv/mirror && sha256sum --check)
    """
    for file in upstream_files():
        if file.kinds:
            click.echo(f"{file.sha256}  {file.path}")
