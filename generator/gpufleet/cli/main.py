"""The `gpufleet` program: finds commands, and turns exceptions into messages."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path

import click

from gpufleet import __version__
from gpufleet.cli import commands
from gpufleet.cli.console import say
from gpufleet.findings import GpufleetError, nearest


class _LazyGroup(click.Group):
    """Imports only the command that runs, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            close = nearest(cmd_name, self.list_commands(ctx))
            if close and not ctx.resilient_parsing:
                ctx.fail(f'No such command "{cmd_name}". Did you mean "{close}"?')
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except GpufleetError as error:
            say(f"error: {error.message}\n  fix: {error.fix}")
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            ctx.exit(130)
        except BrokenPipeError:
            # Python would report the closed pipe again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            say(f"error: {where}{error.strerror or error}\n  fix: Mend that and run this again.")
            ctx.exit(1)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "root",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The config repository: the folder that holds clusters/. Default: this folder.",
)
@click.version_option(__version__, prog_name="gpufleet")
@click.pass_context
def cli(ctx: click.Context, root: Path) -> None:
    """Turn short specs of GPU clusters into manifests that Argo CD or Flux can sync.

    \b
    Example:
      gpufleet -C gpu-config render
    """
    ctx.obj = root.resolve()


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    cli(prog_name="gpufleet")
