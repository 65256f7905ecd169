"""Searching, linking, going back and printing with 60 clusters, in a real browser."""

import io
import re

import pypdf
import pytest
from playwright.sync_api import expect

from tests.report.browser import listed, texts, write_report
from tests.support.repo import KUBERNETES, Repo

NAMES = [f"c{n:02}" for n in range(60)]
SCATTERED = [f"{letter}-host" for letter in "abcdefghijkl"]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("fleet"))
    pools = {name: {"p": {"nodes": f"r{name}-[1-4]"}} for name in NAMES}
    pools["c03"] = {"p": {"nodes": "gpu-[10-19]"}}
    pools["c40"] = {"p": {"nodes": "big-[1-2].lab.example.com", "gpu": "h100-sxm5-80gb"}}
    pools["c50"]["q"] = {"nodes": "gpu-[1-2]", "gpu": "t4", "gpusPerNode": 1}
    by_pattern = {"nodes": None, "nodePattern": "spot-[[:alnum:]]+", "nodeCount": 2}
    pools["c55"] = {"p": by_pattern}
    pools["c58"] = {"p": {"nodes": SCATTERED}}
    for name in NAMES:
        repo.cluster(KUBERNETES, {"pools": pools[name]}, name=name)
    return write_report(repo)


def test_an_exact_node_comes_first_and_its_pool_is_marked(show, fleet):
    page = show(fleet)
    page.fill("#search", "gpu-1")
    assert listed(page) == ["c50", "c03"]
    page.press("#search", "Enter")
    page.wait_for_selector("#cluster-c50:focus")
    assert texts(page, "[data-found]:visible h4") == ["q"]
    assert texts(page, ".found:visible") == ["Has node gpu-1"]
    page.fill("#search", "")
    assert listed(page) == NAMES[:20] and page.locator(".found:visible").count() == 0


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("spot-x7k", ["c55"]),
        ("spot-x7k.eu.internal", ["c55"]),
        ("spot-x_7", []),
        ("GPU-2.example.com", ["c50"]),
        ("big-2", ["c40"]),
        ("big-2.lab.example.com", ["c40"]),
        ("big-3.lab.example.com", []),
        ("h100-sxm5-80gb", ["c40"]),
    ],
)
def test_patterns_host_names_and_catalogue_ids_are_found(show, fleet, word, expected):
    page = show(fleet)
    page.fill("#search", word)
    assert listed(page) == expected


def test_a_search_says_what_it_could_not_look_into(repo, show):
    repo.cluster(KUBERNETES).write("clusters/torn.yaml", "pools: {p: {nodes: gpu-1}\n")
    page = show(write_report(repo, status=1))
    expect(page.locator("#unsearched")).to_be_hidden()
    page.fill("#search", "gpu-1")
    expect(page.locator("#unsearched")).to_contain_text("could not be built: torn.")


def test_a_reload_keeps_the_search_the_cluster_and_the_theme(show, fleet):
    page = show(fleet, color_scheme="light")
    page.click("#theme")
    page.fill("#search", "gpu-1")
    page.click("#index a:text('c03')")
    page.reload()
    assert page.input_value("#search") == "gpu-1" and listed(page) == ["c50", "c03"]
    expect(page.locator("#cluster-c03 h2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.style.colorScheme") == "dark"


def test_showing_more_keeps_the_linked_cluster(show, fleet):
    page = show(fleet, "#cluster-c55")
    page.click("#list .more")
    assert listed(page) == [*NAMES[:40], "c55"]
    page.reload()
    assert listed(page) == [*NAMES[:40], "c55"]


def test_back_returns_to_the_view_before_the_search(show, fleet):
    page = show(fleet, "#cluster-c30")
    page.keyboard.type("/gpu-1")
    page.keyboard.press("Enter")
    page.wait_for_selector("#cluster-c50:focus")
    page.go_back()
    expect(page.locator("#search")).to_have_value("gpu-1")
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    assert listed(page) == [*NAMES[:20], "c30"]
    expect(page.locator("#cluster-c30 h2")).to_be_in_viewport()


def test_escape_works_outside_the_box(show, fleet):
    page = show(fleet, "?q=gpu-1#cluster-c50")
    page.wait_for_selector("#cluster-c50:focus")
    page.keyboard.press("Escape")
    assert page.input_value("#search") == "" and listed(page) == NAMES[:20]


def test_a_link_to_a_missing_cluster_says_so(show, fleet):
    page = show(fleet, "#cluster-gone")
    expect(page.locator("#missing")).to_have_text('This report has no cluster "gone".')
    page.click("#index a:text('c01')")
    expect(page.locator("#missing")).to_be_hidden()


def test_printing_gives_every_cluster_with_its_name(show, fleet):
    page = show(fleet)
    sheets = [sheet.extract_text() for sheet in pypdf.PdfReader(io.BytesIO(page.pdf())).pages]
    sheets = ["".join(sheet.split()) for sheet in sheets]
    assert re.findall(r"clusters/(c[0-9]+)\.yaml", "".join(sheets)) == NAMES
    assert SCATTERED[-1] in "".join(sheets)
    for sheet in sheets:
        for name in re.findall(r"clusters/(c[0-9]+)\.yaml", sheet):
            assert "GPU0" in sheet.partition(f"clusters/{name}.yaml")[2], name
    assert listed(page) == NAMES[:20]
