"""What the page shows, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from gpufleet.analysis.report.page import PAGE_SIZE
from tests.report.browser import EXAMPLES, listed, opened, texts, write_report
from tests.support.repo import KUBERNETES, Repo

MARKUP = "</noscript></script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}<!--"
WORKSTATION = {"platform": "workstation", "version": None, "stack": None}
PHONE = {"viewport": {"width": 320, "height": 640}}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("examples")).examples(*EXAMPLES)
    return write_report(repo.crowded_lab())


@pytest.fixture(scope="module")
def page(browser, examples):
    """For tests that only look."""
    with opened(browser, examples) as page:
        yield page


@pytest.fixture(scope="module")
def oddities(tmp_path_factory):
    """Specs at the limits, and specs with errors."""
    repo = Repo(tmp_path_factory.mktemp("oddities"))

    def add(name, *layers, **pool):
        repo.cluster(KUBERNETES, {"pools": {"p": pool}}, *layers, name=name)

    add("misfit", gpu="a30", mig=[{"profiles": {"2g.12gb": 3}}], gpusPerNode=1)
    add("dense", gpu="a30", gpusPerNode=64, mig=[{"devices": "0-9,20", "profiles": {"1g.6gb": 2}}])
    add("sliced", sharing={"mode": "time-slicing", "replicas": 1000}, nodes="n[1-20000]")
    add("x" * 40, nodes=[f"{letter * 60}.example.com" for letter in "abcdefghij"])
    add("desk", WORKSTATION, {"tenants": {"t": {"users": ["ann"], "devices": "1"}}})
    one = {"link": "ethernet", "perRail": False, "subnets": "10.1.0.0/24", "gateways": "10.1.0.1"}
    theirs = {"link": "infiniband", "mode": "existing", "resources": {"rdma/ib": 1}}
    fabrics = {"one": one, "theirs": theirs | {"networkNames": "site"}}
    fabrics["bare"] = {"link": "infiniband", "mode": "shared"}
    loads = {"w": {"type": "mpi", "fabric": "theirs"}}
    ports = {"one": {"interfaces": "eth[1-2]"}, "bare": {"interfaces": "ib0"}}
    add("wired", {"fabrics": fabrics, "workloads": loads}, fabrics=ports)
    repo.write("clusters/torn.yaml", "pools: [\n")
    repo.write("clusters/flux-system/sync.yaml", "{}")
    return write_report(repo, status=1)


@pytest.fixture(scope="module")
def odd_page(browser, oddities):
    with opened(browser, oddities) as page:
        yield page


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("many"))
    for n in range(PAGE_SIZE + 5):
        repo.cluster(KUBERNETES, {"pools": {"p": {"nodes": f"r{n}-[008-012]"}}}, name=f"c{n:02}")
    return write_report(repo)


def test_the_totals(page, examples):
    repo = Repo(examples.parent)
    clusters = json.loads(repo.run("capacity", "--format", "json").stdout)["clusters"].values()
    loads = [load for cluster in clusters for load in cluster["workloads"].values()]
    pools = [pool for cluster in clusters for pool in cluster["pools"].values()]
    nodes = sum(pool["nodes"] + len(pool["maintenance"]) for pool in pools)
    totals = texts(page, ".totals dd")
    assert totals[0] == f"{len(EXAMPLES)} on 4 platforms" and totals[3].startswith(f"{nodes} in")
    running, requested = (sum(load[key] for load in loads) for key in ("running", "requested"))
    assert totals[4] == f"{running} of {requested}"
    assert listed(page) == EXAMPLES
    # 32 of 64 H100s, 3 halves of a 10 GB instance among 620 GB of 8 A100s, a quarter of an L40S.
    assert texts(page, "#index tr:has-text('mixed-prod') td")[1:4] == ["13", "78", "42%"]


def test_mig_instances_lie_at_their_places(page):
    board = page.locator("#cluster-mixed-prod .gpu.mig .board").nth(2)
    frame = board.bounding_box()
    places = {}
    for block in board.locator(".block").all():
        box = block.bounding_box()
        start, size = (round(8 * n / frame["width"]) for n in (box["x"] - frame["x"], box["width"]))
        places[start] = (block.text_content().split()[0], size, block.locator("i").count())
    assert places == {
        0: ("2g20gb", 2, 0),
        2: ("1g10gb", 1, 2),
        3: ("1g10gb", 1, 2),
        4: ("3g40gb", 4, 0),
    }


def test_whole_cards_and_shares(page):
    assert texts(page, "#cluster-dgx-airgap .gpu") == [f"GPU {n} 80 GB" for n in range(8)]
    assert texts(page, "#cluster-t4-lab .block") == ["16 GB 8 time slices"] * 2
    assert page.locator("#cluster-t4-lab .shares i:visible").count() == 16


def test_rails_lead_from_port_to_subnet(page):
    assert texts(page, "#cluster-dgx-airgap .rails tbody tr") == [
        f"ib{n} openshift.io/rdma_sw{n} 4 of 32 VFs default/ibnetwork{n} 192.168.{n}.0/24"
        for n in range(8)
    ]


def test_usage_and_workloads(page):
    assert texts(page, "#cluster-dgx-airgap .meters li") == ["nvidia.com/gpu 18 of 32 GPUs"]
    bar = page.locator("#cluster-dgx-airgap .meters .bar")
    filled = bar.locator("i").bounding_box()["width"] / bar.bounding_box()["width"]
    assert filled == pytest.approx(18 / 32, abs=0.01)
    assert texts(page, "#cluster-t4-lab .workloads .figure") == ["1 of 1", "15 of 16"]
    assert "nvidia.com/gpu" in texts(page, "#cluster-t4-lab .remark")[0]
    assert texts(page, "#cluster-mixed-prod .tenants .figure") == ["32 of 32", "3 of 16"]


def test_slurm_counts_shares_rather_than_percentages(page):
    assert texts(page, "#cluster-slurm-mps .figure") == [
        "4 of 4 MPS shares",
        "0 of 32 MPS shares",
        "4 of 5",
    ]


def test_who_may_open_a_workstations_cards(page, odd_page):
    users = ["alice", "bob", "alice, bob", "alice, bob"]
    assert texts(page, "#cluster-lab-workstation .users") == [f"open to {u}" for u in users]
    assert (
        texts(odd_page, "#cluster-desk .users") == ["root only", "open to ann"] + ["root only"] * 2
    )
    assert texts(odd_page, "#cluster-desk .figure") == ["0 of 8 GPUs", "2 of 8 GPUs"]


def test_clusters_with_errors_come_first_and_show_their_fixes(odd_page, oddities):
    assert listed(odd_page)[:2] == ["misfit", "torn"]
    assert "Cannot be placed" in texts(odd_page, "#cluster-misfit .gpu")[0]
    findings = Repo(oddities.parent).findings()
    shown = " ".join(texts(odd_page, ".findings > li"))
    assert {"misfit", "torn", None} <= {finding["cluster"] for finding in findings}
    for finding in findings:
        for part in (finding["message"], finding["fix"], f"{finding['file']}:{finding['line']}"):
            assert part.replace("`", "") in shown
    assert texts(odd_page, ".totals dd")[0] == "7 with 1 not built"


def test_a_node_with_many_gpus_draws_each_kind_once(odd_page):
    assert texts(odd_page, "#cluster-dense .label") == [
        "GPUs 0-9,20 11 alike",
        "GPUs 10-19,21-63 53 alike",
    ]
    assert texts(odd_page, "#cluster-sliced .figure") == ["0 of 80,000,000 time slices"]


def test_the_other_kinds_of_fabric(odd_page):
    assert texts(odd_page, "#cluster-wired .rails tbody tr") == [
        "eth1, eth2 nvidia.com/one 0 of 32 VFs default/one 10.1.0.0/24 via 10.1.0.1",
        "not stated rdma/ib default/site not stated",
        "ib0 rdma/bare_0 0 of 126 slots no network no subnet",
    ]


def test_markup_in_users_text_stays_text(repo, show):
    card = {"name": MARKUP, "pci_device_ids": ["ffff"], "memory_gb": 8, "compute_capability": "8.9"}
    pool = {"gpu": "own", "nodes": None, "nodePattern": "<b>.*</b>", "nodeCount": 1}
    marked = {
        "gpuModels": {"own": card},
        "pools": {"p": pool},
        "tenants": {"t": {"users": [MARKUP]}},
    }
    repo.cluster(KUBERNETES, {MARKUP: 1}, name='<i title="x">&')
    # One in the document from the start, and one that the script adds.
    for n in range(PAGE_SIZE):
        repo.cluster(KUBERNETES, marked if n in (0, PAGE_SIZE - 1) else {}, name=f"c{n:02}")
    page = show(write_report(repo, status=1))
    page.fill("#search", "onerror=alert(1)")
    assert listed(page) == ['<i title="x">&', "c00", f"c{PAGE_SIZE - 1}"]
    for section in page.locator(".cluster:visible").all():
        assert "</noscript></script><img src=x onerror=alert(1)>" in section.text_content()
    members = page.locator(".cluster:visible [data-label=Members]").all_text_contents()
    assert [text.strip() for text in members] == [MARKUP] * 2
    assert page.locator(".cluster:visible .about code").all_text_contents() == ["<b>.*</b>"] * 2
    assert page.locator("img, i[title]").count() == 0 and page.locator("script").count() == 1
    page.click("#index a >> nth=0")
    page.wait_for_selector(".cluster:focus:has-text('could not be built')")


def test_search(show, examples):
    page = show(examples)
    for query, expected in {
        "T4": ["t4-lab"],
        "dgx-03": ["ai-factory", "dgx-airgap"],
        "dgx-05": ["ai-factory"],
        "dgx-33": [],
        "mps slurm": ["slurm-mps"],
        "3g.40gb": ["ai-factory", "mixed-prod"],
        "192.168.7.0": ["dgx-airgap"],
        "alice": ["lab-workstation"],
        "[(": [],
        "": EXAMPLES,
    }.items():
        page.fill("#search", query)
        assert listed(page) == expected, query
        assert (page.text_content("#matches") == "No cluster matches") == (not expected)


def test_the_filter(show, oddities):
    page = show(oddities)
    page.select_option("#filter", label="With errors")
    assert listed(page) == ["misfit", "torn"]


def test_the_keyboard_alone(show, examples):
    page = show(examples)
    page.keyboard.type("/h100-7")
    assert page.input_value("#search") == "h100-7"
    page.keyboard.press("Enter")
    page.wait_for_selector("#cluster-mixed-prod:focus")
    for key in ("/", "Escape", "Tab", "Enter"):
        page.keyboard.press(key)
    assert listed(page) == EXAMPLES and page.get_attribute("#theme", "aria-pressed") == "true"
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector(f"#cluster-{EXAMPLES[0]}:focus")


def test_a_large_fleet_is_drawn_when_asked_for(show, many):
    page = show(many)
    assert len(listed(page)) == page.locator(".pool").count() == PAGE_SIZE
    page.fill("#search", "r23-009")
    assert listed(page) == ["c23"] and page.locator("#cluster-c23 .gpu").count() == 4
    page.fill("#search", "")
    page.click("#list .more")
    assert len(listed(page)) == PAGE_SIZE + 5 and page.locator(".more:visible").count() == 0


def test_a_link_reaches_a_cluster_beyond_the_first_page(show, many):
    page = show(many, "#cluster-c24")
    expect(page.locator("#cluster-c24 h2")).to_be_in_viewport()
    page.click("#index a:text('c12')")
    expect(page.locator("#cluster-c12 h2")).to_be_in_viewport()


def test_without_scripts_everything_shows(show, many):
    page = show(many, java_script_enabled=False)
    assert len(listed(page)) == PAGE_SIZE + 5 and not page.is_visible("#search")


@pytest.mark.parametrize("report", ["examples", "oddities"])
def test_nothing_overflows_a_phone(show, request, report):
    page = show(request.getfixturevalue(report), **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    spilling = """boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1)
        .map(box => box.innerText.slice(0, 40))"""
    assert page.locator(".panel, .cluster, .totals, .block").evaluate_all(spilling) == []


# The page's brightness, and the worst WCAG contrast of any text against what lies behind it.
CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const paint = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((n) => n / 255)
      .map((n) => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => (e !== document.body && behind(e.parentElement),
    paint(getComputedStyle(e).backgroundColor));
  const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  const ratios = [...document.querySelectorAll("body *")]
    .filter((e) => e.checkVisibility() && hasText(e))
    .map((e) => behind(e) / paint(getComputedStyle(e).color));
  return [behind(document.body), Math.min(...ratios.map((r) => Math.max(r, 1 / r)))];
}"""


@pytest.mark.parametrize("report", ["examples", "oddities"])
def test_light_and_dark_are_both_legible(show, request, report):
    page = show(request.getfixturevalue(report), color_scheme="dark")
    dark, dark_contrast = page.evaluate(CONTRAST)
    page.click("#theme")
    light, light_contrast = page.evaluate(CONTRAST)
    assert dark < 0.1 and light > 0.9
    assert min(dark_contrast, light_contrast) >= 4.5


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desktop", "phone"])
def test_what_is_taken_shows_for_the_fleet_each_model_and_each_cluster(repo, show, options):
    def add(name, replicas, **pool):
        load = {"type": "deployment", "image": "example.com/a:1", "replicas": replicas}
        repo.cluster(KUBERNETES, {"pools": {"p": pool}, "workloads": {"w": load}}, name=name)

    add("all", 8, gpu="a10")
    add("almost", 399, gpu="l4", nodes="n[1-100]")
    add("barely", 1, gpu="t4", nodes="n[1-100]")
    add("none", 0, gpu="a10")
    page = show(write_report(repo), **options)
    assert texts(page, "#index .gauge:visible") == ["100%", ">99%", "<1%", "0%"]
    assert texts(page, ".models .taken:visible") == [">99% taken", "<1% taken", "50% taken"]
    assert texts(page, ".totals div:has-text('GPUs taken') b:visible") == ["50%"]
    widths = page.locator("#index .bar i").evaluate_all("bars => bars.map(b => b.style.width)")
    assert widths == ["100%", "98%", "2%", "0%"]


def test_a_workstation_reads_as_capacity_does(page, examples):
    capacity = Repo(examples.parent).run("capacity", "lab-workstation").stdout
    assert " 0/4 " in capacity
    assert texts(page, "#index tr:has-text('lab-workstation') .gauge") == ["0%"]
    assert texts(page, "#cluster-lab-workstation .figure") == ["0 of 4 GPUs", "4 of 4 GPUs"]


def test_a_quota_counts_the_pods_that_wait(repo, show):
    load = {"type": "deployment", "image": "example.com/a:1", "replicas": 10, "tenant": "t"}
    repo.cluster(KUBERNETES, "tenants: {t: {quota: {gpu: 12}}}", {"workloads": {"w": load}})
    assert texts(show(write_report(repo)), ".tenants .figure") == ["10 of 12 (2 waiting)"]


def test_nothing_is_said_by_a_tooltip_alone(page):
    assert page.locator("body [title]").count() == 0
    assert texts(page, ".models li:has-text('Tesla T4') small:visible")[0] == "Time-sliced: 2"


def test_a_pool_says_when_it_is_not_shown_as_it_is(show, repo):
    growing = {"nodes": None, "autoscale": {"max": 5}, "gpu": "t4", "gpusPerNode": 1}
    repo.cluster(KUBERNETES, {"pools": {"p": {"maintenance": "n1"}, "q": growing}})
    assert texts(show(write_report(repo)), ".size-note") == [
        "This pool is shown without n1, in maintenance.",
        "This pool is autoscaled, and is shown at its maximum of 5 nodes.",
    ]
