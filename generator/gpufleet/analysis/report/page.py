"""Fills the templates. Jinja escapes every value, and the page's policy allows no request."""

import base64
import hashlib
import re
from pathlib import Path
from urllib.parse import quote

from gpufleet.analysis.report.cards import MODES
from gpufleet.analysis.report.clusters import ClusterView
from gpufleet.analysis.report.overview import Overview
from gpufleet.pipeline import Fleet
from gpufleet.platforms import templating

# Near the start of every report, which is how a later run knows that it may replace the file.
MARK = '<meta name="generator" content="gpufleet report">'
# The clusters that are in the document from the start. The script adds others when asked.
PAGE_SIZE = 20
_TEMPLATES = Path(__file__).parent / "templates"


def render_page(fleet: Fleet[ClusterView]) -> bytes:
    environment = templating.environment("gpufleet.analysis.report", autoescape=True)
    environment.filters |= {"number": "{:,}".format, "of": _percent, "count": _count}
    environment.filters["anchor"] = _anchor
    environment.globals["modes"] = MODES
    script = (_TEMPLATES / "report.js").read_text(encoding="utf-8")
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


def _percent(part: float, whole: float = 1) -> str:
    return f"{min(100 * part / whole, 100) if whole else 0:.4g}%"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _anchor(name: str) -> str:
    """An invalid spec can have any name."""
    return "cluster-" + quote(name, safe="", errors="backslashreplace")
