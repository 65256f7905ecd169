"""Each file here is a spec as people type them. Its header says what `check` must find.

The first line is `# error:`, `# warning:` or `# ok:`, with the reason. Then come `# rule:`,
`# message:` and perhaps `# fix:`, the last two with a part of the text. The one finding must stand
at a line that ends in `# <-`.
"""

import re
from pathlib import Path

import pytest

from tests.support.marked import only_finding

CASES = sorted(Path(__file__).parent.glob("*.yaml"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(repo, path):
    text = path.read_text(encoding="utf-8")
    header = dict(re.findall(r"^# (\w+): (.*)", text, re.MULTILINE))
    if "ok" in header:
        assert repo.write("clusters/c.yaml", text).findings() == []
        return
    finding = only_finding(repo, text)
    assert finding["severity"] == next(iter(header))
    assert finding["rule"] == header["rule"]
    assert header["message"] in finding["message"]
    assert header.get("fix", "") in finding["fix"]
