"""Specs that mark, with `# <-`, the line at which `check` must report their one mistake."""

import textwrap


def only_finding(repo, text):
    """The single finding of this spec, once its line, fix and exit status are confirmed."""
    lines = textwrap.dedent(text).strip().splitlines()
    repo.write("clusters/c.yaml", "\n".join(lines) + "\n")
    findings = repo.findings()
    assert len(findings) == 1, findings
    (finding,) = findings
    assert finding["file"] == "clusters/c.yaml"
    assert lines[finding["line"] - 1].endswith("# <-")
    assert finding["fix"]
    repo.run("check", status=int(finding["severity"] == "error"))
    return finding
