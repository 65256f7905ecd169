import pytest

from tests.support.repo import KUBERNETES


def merged(repo):
    return repo.compiled().source.data


@pytest.fixture
def site(repo):
    return repo.write("clusters/_site.yaml", KUBERNETES)


def test_maps_merge_and_lists_and_scalars_replace(site):
    site.write("clusters/_more.yaml", "extends: _site.yaml\npullSecrets: [a, b]\nname: parent\n")
    site.write("clusters/c.yaml", "extends: _more.yaml\npullSecrets: [c]\npools: {p: {gpu: t4}}\n")
    data = merged(site)
    assert data["pools"] == {"p": {"nodes": "n[1-2]", "gpu": "t4", "gpusPerNode": 4}}
    assert data["pullSecrets"] == ["c"]
    assert "name" not in data


def test_a_shared_ancestor_applies_once(site):
    site.write("clusters/_a.yaml", "extends: _site.yaml\nversion: '1.35'\nnodeOS: rhel9\n")
    site.write("clusters/_b.yaml", "extends: _site.yaml\nnodeOS: ubuntu24.04\n")
    data = merged(site.write("clusters/c.yaml", "extends: [_a.yaml, _b.yaml]\n"))
    assert (data["version"], data["nodeOS"]) == ("1.35", "ubuntu24.04")


def test_null_removes_but_an_empty_section_keeps(site):
    site.write("clusters/_a.yaml", "extends: _site.yaml\nnodeOS: rhel9\ntenants: {a: {}, b: {}}\n")
    data = merged(
        site.write("clusters/c.yaml", "extends: _a.yaml\nnodeOS: ~\ntenants: {a: null}\npools:\n")
    )
    assert "nodeOS" not in data
    assert (list(data["tenants"]), list(data["pools"])) == (["b"], ["p"])


def test_null_is_data_in_free_form_parts(site):
    site.write(
        "clusters/_a.yaml", "extends: _site.yaml\noperators: {nfd: {values: {a: 1, b: 2}}}\n"
    )
    site.write("clusters/c.yaml", "extends: _a.yaml\noperators: {nfd: {values: {a: null}}}\n")
    assert merged(site)["operators"]["nfd"]["values"] == {"a": None, "b": 2}


def test_pools_and_workloads_extend_relative_to_their_own_file(site):
    site.write("clusters/_parts/card.yaml", "gpu: t4\ngpusPerNode: 1\n")
    site.write(
        "clusters/_parts/small.yaml", "extends: card.yaml\nsharing: {mode: mps, replicas: 2}\n"
    )
    site.write("clusters/_parts/job.yaml", "type: job\nimage: app:1\nrun: 1.10\n")
    site.write(
        "clusters/eu/c.yaml",
        """
        extends: ../_site.yaml
        pools: {p: {extends: ../_parts/small.yaml, sharing: null}}
        workloads: {w: {extends: ../_parts/job.yaml, replicas: "2"}}
        """,
    )
    data = merged(site)
    assert data["pools"]["p"] == {"nodes": "n[1-2]", "gpu": "t4", "gpusPerNode": 1}
    assert data["workloads"]["w"] == {"type": "job", "image": "app:1", "run": "1.10", "replicas": 2}


def test_a_finding_points_at_the_file_that_supplied_the_value(site):
    site.edit("clusters/_site.yaml", "l40s", "l4os")
    for name in "ab":
        site.write(f"clusters/{name}.yaml", "extends: _site.yaml\n")
    places = [(f["cluster"], f["file"], f["line"], f["column"]) for f in site.findings()]
    assert places == [(name, "clusters/_site.yaml", 6, 29) for name in "ab"]
    assert site.run("check", status=1).stdout.count("l4os") == 1


def test_show_spec_gives_each_origin(site):
    site.write("clusters/c.yaml", "extends: _site.yaml\nversion: 1.35\npullSecrets: [a]\n")
    lines = [" ".join(line.split()) for line in site.run("show", "c", "--spec").stdout.splitlines()]
    assert 'version: "1.35" # clusters/c.yaml:2' in lines
    assert "- a # clusters/c.yaml:3" in lines
    assert "gpusPerNode: 4 # clusters/_site.yaml:6" in lines


@pytest.mark.parametrize(
    ("target", "rule"),
    [
        ("_loop.yaml", "invalid-extends"),
        ("c.yaml", "invalid-extends"),
        ("{a: b}", "invalid-extends"),
        ("_none.yaml", "file-not-readable"),
        ('"a\\0b"', "file-not-readable"),
        ("../../outside.yaml", "path-outside-repository"),
        ("/outside.yaml", "path-outside-repository"),
        ("../.git/config", "path-outside-repository"),
        ("_link.yaml", "path-outside-repository"),
        ("_folder/outside.yaml", "path-outside-repository"),
    ],
)
def test_parents_that_cannot_be_used(repo, target, rule):
    (repo.root.parent / "outside.yaml").write_text(KUBERNETES)
    (repo.root / "clusters/_link.yaml").symlink_to(repo.root.parent / "outside.yaml")
    (repo.root / "clusters/_folder").symlink_to(repo.root.parent)
    repo.write("clusters/_loop.yaml", "extends: c.yaml\n").write(".git/config", KUBERNETES)
    assert repo.write("clusters/c.yaml", f"extends: {target}\n").rules() == [rule]


@pytest.mark.parametrize("file", ["../../outside.yaml", "_link.yaml"])
def test_manifests_stay_inside_the_repository(repo, file):
    outside = repo.root.parent / "outside.yaml"
    outside.write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: b}}")
    (repo.root / "clusters/_link.yaml").symlink_to(outside)
    repo.cluster(KUBERNETES, {"manifests": {"m": {"file": file}}})
    assert repo.rules() == ["path-outside-repository"]
