"""Checks a Slurm or workstation tree with the programs that will read it, without root."""

import importlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gpufleet.tools import process

_RENDER_AGAIN = "Undo any edit by hand: run `gpufleet render`."


class Fault(NamedTuple):
    file: str
    message: str
    fix: str = _RENDER_AGAIN


class HostReport(NamedTuple):
    faults: list[Fault]
    checked: set[str]
    # What was not checked, and why.
    unchecked: list[str]


Texts = dict[str, str]


class Check(NamedTuple):
    what: str
    program: str
    files: Sequence[str]
    # Takes the program's path, the files, and a scratch folder in which `tree` is the cluster's.
    run: Callable[[str, Texts, Path], Iterator[Fault]]


class _CannotRun(Exception):
    """The program is there, but gives no verdict on this machine."""


def validate_host(folder: Path, files: Sequence[str], platform: str) -> HostReport:
    """A program that is not installed leaves its files unchecked, and the report says so."""
    own = importlib.import_module(f"{__package__}.{platform}.validation")
    texts = {
        file: (folder / file).read_bytes().decode(errors="replace")
        for file in files
        if (folder / file).is_file() and not (folder / file).is_symlink()
    }
    faults = list(_modes(folder, texts))
    checked: set[str] = set()
    unchecked = [what for file, what in own.ONLY_ON_THE_MACHINE.items() if file in texts]
    scripts = [file for file, text in texts.items() if text.startswith(("#!", "# shellcheck"))]
    units = [file for file in texts if file.startswith("etc/systemd/")]
    checks = [
        Check("scripts", "shellcheck", scripts, _shellcheck),
        Check("units", "systemd-analyze", units, _units),
        *own.CHECKS,
    ]
    for what, name, wanted, check in checks:
        if chosen := {file: texts[file] for file in wanted if file in texts}:
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    (Path(scratch) / "tree").symlink_to(folder.resolve())
                    faults += check(_find(name), chosen, Path(scratch))
                checked |= chosen.keys()
            except (_CannotRun, OSError) as error:
                unchecked.append(f"{what}: {error}")
    return HostReport(faults, checked, unchecked)


def _find(name: str) -> str:
    # An ordinary user's PATH often lacks sbin.
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin"):
        return found
    raise _CannotRun(f"{name} is not installed")


def _modes(folder: Path, texts: Texts) -> Iterator[Fault]:
    for file, text in texts.items():
        if "\r\n" in text and file != "README.md":
            fix = "Check it out with LF: add `overlays/** text eol=lf` to .gitattributes."
            yield Fault(file, "has CRLF line ends, which Linux reads as part of each line", fix)
        if os.name == "posix" and text.startswith("#!") and not os.access(folder / file, os.X_OK):
            yield Fault(file, "is not executable", "Run `gpufleet render`, and commit the mode.")


def _shellcheck(program: str, texts: Texts, scratch: Path) -> Iterator[Fault]:
    for file, text in texts.items():
        # A job holds its author's `setup` lines, whose style is their own affair.
        is_job = file.startswith("jobs/")
        fix = "Mend the workload's `setup`, and render again." if is_job else _RENDER_AGAIN
        for message in _remarks(program, text.replace("\r\n", "\n"), only_errors=is_job):
            yield Fault(file, message, fix)


@cache
def _remarks(program: str, script: str, *, only_errors: bool) -> list[str]:
    """Cached, since most scripts are the same on every cluster."""
    severity = "error" if only_errors else "warning"
    command = [program, "--norc", "--format=json1", f"--severity={severity}", "-"]
    done = process.run(command, stdin=script)
    if done.returncode > 1:
        raise _CannotRun(f"shellcheck says: {done.stderr.strip()[:200]}")
    comments = json.loads(done.stdout)["comments"]
    return [f"line {c['line']}: {c['message']} (SC{c['code']})" for c in comments]


def _units(program: str, texts: Texts, scratch: Path) -> Iterator[Fault]:
    owners = {}
    for file, text in texts.items():
        path = PurePosixPath(file)
        unit = path.parent.name.removesuffix(".d") if path.suffix == ".conf" else path.name
        copy = scratch / unit
        if path.suffix == ".conf":
            # The unit that a drop-in extends is on the machine, not here.
            copy.write_text("[Service]\nExecStart=/bin/true\n")
            copy = scratch / path.parent.name / path.name
            copy.parent.mkdir(exist_ok=True)
        copy.write_text(text.replace("\nExecStart=/", f"\nExecStart={scratch}/tree/"))
        owners[unit] = file
    done = process.run([program, "verify", "--man=no", *(scratch / unit for unit in owners)])
    # It exits with 0 on an unknown key, and also speaks of this machine's own units.
    faults = [
        Fault(file, line.replace(f"{scratch}/tree", "").replace(f"{scratch}/", ""))
        for line in done.stderr.splitlines()
        for unit, file in owners.items()
        if line.startswith((f"{scratch}/{unit}", f"{unit}:", f"Unit {unit}"))
    ]
    if done.returncode and not faults:
        raise _CannotRun(f"systemd-analyze says: {done.stderr.strip()[:200]}")
    yield from faults
