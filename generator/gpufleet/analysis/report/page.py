"""Makes and saves the page. Jinja escapes every value, and its policy allows no request."""

import base64
import hashlib
import os
import re
import shutil
from fractions import Fraction
from pathlib import Path
from urllib.parse import quote

from gpufleet.analysis.report.cards import MODES
from gpufleet.analysis.report.clusters import ClusterView
from gpufleet.analysis.report.overview import Overview
from gpufleet.findings import UsageError
from gpufleet.pipeline import Fleet
from gpufleet.platforms import templating
from gpufleet.spec.repository import CLUSTERS, SPEC_SUFFIXES

# Near the start of every report, which is how a later run knows that it may replace the file.
MARK = '<meta name="generator" content="gpufleet report">'
# The clusters that are in the document from the start. The script adds others when asked.
PAGE_SIZE = 20
_TEMPLATES = Path(__file__).parent / "templates"
_OTHER_NAME = "Name another file, such as fleet.html."


def render_page(fleet: Fleet[ClusterView]) -> bytes:
    environment = templating.environment("gpufleet.analysis.report", autoescape=True)
    environment.filters |= {"number": "{:,}".format, "of": _width, "count": _count}
    environment.filters |= {"anchor": _anchor, "percent": _percent}
    environment.globals["modes"] = MODES
    script = "".join((_TEMPLATES / name).read_text("utf-8") for name in ("search.js", "report.js"))
    page = environment.get_template("page.html").render(
        fleet=Overview(fleet),
        mark=MARK,
        page_size=PAGE_SIZE,
        style=(_TEMPLATES / "report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # The templates' indentation is a fifth of a large page. The script's is part of its hash.
    body, tag, rest = page.partition("<script>")
    # A file's name can hold bytes that are not UTF-8.
    return (re.sub(r"\n +", "\n", body) + tag + rest).encode(errors="backslashreplace")


def _width(part: Fraction | int, whole: int) -> str:
    """A bar is empty only for none, and full only for all."""
    share = min(float(100 * part / whole), 100) if whole else 0
    return f"{min(max(share, 2), 98) if 0 < part < whole else share:.4g}%"


def _percent(part: Fraction | int, whole: int) -> str:
    """Never 0% or 100% for what is neither."""
    share = Fraction(part, whole) if whole else Fraction()
    rounded = round(100 * share)
    if 0 < share < 1 and rounded in (0, 100):
        return ">99%" if rounded else "<1%"
    return f"{rounded}%"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _anchor(name: str) -> str:
    """An invalid spec can have any name."""
    return "cluster-" + quote(name, safe="", errors="backslashreplace")


def check_destination(path: Path, root: Path) -> None:
    real = Path(os.path.realpath(path))
    if real.is_relative_to((root / CLUSTERS).resolve()) and real.suffix.lower() in SPEC_SUFFIXES:
        raise UsageError(f"{path} is the place of a spec", _OTHER_NAME)
    if path.is_dir():
        raise UsageError(f"{path} is a folder", f"Name a file, such as {path / 'fleet.html'}.")
    if not path.exists():
        return
    if not path.is_file():
        raise UsageError(f"{path} is not a plain file", "For standard output, use `-o -`.")
    with path.open("rb") as file:
        start = file.read(256)
    if start and not (start.startswith(b"<!doctype html>") and MARK.encode() in start):
        fix = f"{_OTHER_NAME} To replace this one, delete it first."
        raise UsageError(f"{path} exists and is not a gpufleet report", fix)


def write_page(path: Path, page: bytes) -> None:
    """All or nothing: a failed write leaves the earlier report as it was."""
    real = Path(os.path.realpath(path))
    staged = real.with_name(f".gpufleet-report-{os.urandom(4).hex()}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.write_bytes(page)
            if real.exists():
                shutil.copymode(real, staged)
            staged.replace(real)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot write {path}: {reason}", "Choose another place.") from None
