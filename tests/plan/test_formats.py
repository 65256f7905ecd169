import re

from gpufleet.analysis.plan.model import CapacityChange, ClusterPlan, Plan
from gpufleet.cli.plan_formats.as_markdown import as_markdown
from gpufleet.extension.planning.changes import Change
from tests.plan.sites import MORE_VFS, SITE
from tests.support.repo import KUBERNETES, ROOT

COMMENT_LIMIT = 65_536


def fleet(changes_of):
    def cluster(n):
        capacity = (CapacityChange(f"p{n}", "nvidia.com/gpu", n, n + 1),)
        return ClusterPlan(changes_of(n), capacity, stays_behind=(f"Namespace ü{n}" * 9,))

    return Plan("main", {f"site-{n:04}": cluster(n) for n in range(1000)})


def test_like_changes_of_a_thousand_clusters_are_one_entry():
    text = as_markdown(fleet(lambda n: (Change("GPU driver 1 to 2", "drain", (f"a{n}", f"b{n}")),)))
    assert text.count("GPU driver 1 to 2") == 1
    assert "1000 clusters: `site-[0000-0999]`" in text
    assert "2000 nodes" in text
    assert len(text.encode()) < COMMENT_LIMIT


def test_unlike_changes_fit_in_a_comment_and_the_worst_is_never_cut():
    def changes(n):
        nodes = tuple(f"host-{n}-{i}x{i}" for i in range(20))
        reboot = [Change("pool last: 8 to 16 VFs", "reboot", nodes)] if n == 999 else []
        return (*reboot, Change(f"pool p{n}: {'long ' * 200}", "drain", nodes, reason=f"why {n}"))

    text = as_markdown(fleet(changes))
    assert len(text.encode()) < COMMENT_LIMIT
    assert "Worst impact: reboot in 1, drain in 999." in text
    assert text.index("8 to 16 VFs") < text.index("### Impact: drain")
    drains = text.partition("### Impact: drain")[2].partition("###")[0]
    assert drains.count("- `pool p") + int(re.search(r"And (\d+) more", drains)[1]) == 1000
    assert "`Namespace ü0" in text


def test_a_cut_hides_neither_a_rare_cause_nor_the_widest_change():
    def changes(n):
        nodes = tuple(f"host-{n}-{i}" for i in range(50 if n == 900 else 2))
        common = Change(f"pool p{n}: MIG {'long ' * 20}", "drain", nodes, reason="Empty them.")
        rare = [Change("GPU driver 1 to 2", "drain", ("one",), reason="Node by node.")]
        return (common, *(rare if n == 950 else ()))

    text = as_markdown(fleet(changes))
    assert "pool p999: MIG" not in text
    assert text.index("pool p900: MIG") < text.index("GPU driver") < text.index("pool p0: MIG")


def test_users_text_stays_text(history):
    odd = "a\n::error::`x` @team <b>\x1b[31m"
    history.cluster(KUBERNETES, "workloads: {w: {type: job, image: 'r.example.com/a:1'}}").run(
        "render"
    )
    history.write(f"overlays/{odd}/.gpufleet.json", "{}").write(f"overlays/{odd}/f", "x")
    history.commit(render=False)
    history.edit("clusters/c.yaml", "type: job", "type: job\n    run: '[x](y) <img> `*b*` #1 |'")
    markdown = history.run("plan", "--base", "HEAD", "--format", "markdown").stdout
    assert "<img>" in markdown
    assert "@team" in markdown
    outside_code = re.sub(r"(`+).+?(?<!`)\1(?!`)", "", markdown)
    assert not re.search(r"[<@\[`|\x1b]|::|#1", outside_code)
    text = history.run("plan", "--base", "HEAD").stdout
    assert "\x1b" not in text
    assert not re.search(r"(?m)^\s*::", text)
    assert history.plan(odd).of("delete")


def test_a_password_in_a_url_is_not_printed(history):
    history.cluster(*SITE).commit()
    history.cluster(*SITE, "proxy: {http: 'http://user:hunter2@proxy.example.com'}")
    text = history.run("plan", "--base", "HEAD", "--format", "json").stdout
    assert "HTTP_PROXY" in text
    assert "hunter2" not in text


def test_text(history):
    history.cluster(*SITE).commit().cluster(*SITE, MORE_VFS)
    lines = history.run("plan", "--base", "HEAD").stdout.splitlines()
    assert lines[2:5] == [
        "cluster c",
        "  reboot   pool dgx: 8 to 16 VFs on ib[0-1]",
        "           nodes: dgx-[1-2] (2 nodes)",
    ]
    assert "  capacity: pool dgx: 16 to 32 of nvidia.com/ib_[0-1]" in lines


def test_the_manual_shows_a_real_plan(history):
    history.examples().commit()
    history.edit("clusters/dgx-airgap.yaml", "vfs: 8", "vfs: 16")
    history.edit("clusters/t4-lab.yaml", "replicas: 8", "replicas: 4")
    _, _, plan = history.run("plan", "--base", "main").stdout.partition("\n")
    assert plan in (ROOT / "docs/guides/plan.md").read_text()


def test_slurm_has_jobs_and_no_pods(history):
    history.examples("slurm-mps").commit().edit("clusters/slurm-mps.yaml", "cpus: 6", "cpus: 12")
    assert "training: 2 of 5 jobs run (4 before)" in history.run("plan", "--base", "HEAD").stdout
