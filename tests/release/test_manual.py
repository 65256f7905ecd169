"""The commands of the README and the tutorial run as written, and links lead somewhere."""

import re

import pytest

from tests.support.repo import ROOT

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_readme_and_then_the_tutorial(source, shell, tmp_path):
    install, start, make = blocks("README.md")
    output = shell(install + start, source)
    assert re.search(r"nvidia.com/gpu\D+8\b", output)
    assert "## Apply by hand" in (tmp_path / "gpu-config/overlays/lab/README.md").read_text()

    # `make test` is what runs this test, so it is only asked what it would do.
    assert "up to date" in shell(make.replace("make test", "make -n test"), source, MAKEFLAGS="")

    output = shell(
        f". {source}/.venv/bin/activate\n" + "".join(blocks("docs/tutorial/first-cluster.md"))
    )
    for promised in (
        r"nvidia.com/mig-1g.10gb\D+14\b",
        r"\[mig-layout-does-not-fit\]",
        "exit status 1",
        r"drain(.*\n){0,2}.*gpu-\[01-02\]",
        r"\b16\b.* 20\b|\b20\b.* 16\b",
        "Valid: ",
    ):
        assert re.search(promised, output), promised


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in PAGES if page.name != "README.md" and page.name not in readme
    ] == []
