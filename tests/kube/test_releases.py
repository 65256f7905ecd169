import pytest
import yaml

from gpufleet.kube.objects import make
from gpufleet.kube.releases import releases_in


def read(kind, spec, *sources, api_version="example.com/v1"):
    def find(kind, name, namespace):
        return next(
            (s for s in sources if (s["kind"], s["metadata"]["name"]) == (kind, name)), None
        )

    return releases_in(make(api_version, kind, "mine", "home", spec=spec), find)


def flux_source(kind, **spec):
    return make("source.toolkit.fluxcd.io/v1", kind, "upstream", "home", spec=spec)


@pytest.mark.parametrize(
    "source",
    [
        {"repoURL": "example.com/charts", "chart": "tool"},
        {"repoURL": "example.com", "chart": "charts/tool"},
        {"repoURL": "oci://example.com/charts/", "chart": "tool"},
        {"repoURL": "oci://example.com/charts/tool", "path": "."},
    ],
)
def test_every_spelling_of_an_oci_chart_reads_alike(source):
    [release] = read("Application", {"source": source})
    assert (release.method, release.name, release.helm_name) == ("helm", "tool", "mine")
    assert release.repo == "oci://example.com/charts"


def test_sources_replace_source():
    sources = [{"chart": "tool"}, {"repoURL": "https://example.com/r.git", "path": "./deploy"}]
    found = read("Application", {"source": {"chart": "ignored"}, "sources": sources})
    assert [(r.method, r.name) for r in found] == [("helm", "tool"), ("git", "deploy")]


def test_parameters_are_set_over_a_copy_of_the_values():
    parameters = [
        {"name": "env[1].value", "value": "1", "forceString": True},
        {"name": r"labels.a\.b", "value": "true"},
        {"name": "size", "value": "2"},
    ]
    helm = {"valuesObject": {"size": 1}, "parameters": parameters, "valueFiles": ["more.yaml"]}
    [release] = read("Application", {"source": {"chart": "tool", "helm": helm}})
    values = {"size": 2, "env": [{}, {"value": "1"}], "labels": {"a.b": True}}
    assert release.values(yaml.safe_load) == values
    assert helm["valuesObject"] == {"size": 1}
    assert release.options == {"helm": {"valueFiles": ["more.yaml"]}}


def test_flux_takes_chart_and_version_from_an_oci_repository():
    source = flux_source("OCIRepository", url="oci://example.com/charts/tool", ref={"tag": "1.2"})
    spec = {"chartRef": {"kind": "OCIRepository", "name": "upstream"}, "targetNamespace": "there"}
    [release] = read("HelmRelease", spec, source)
    assert (release.name, release.version, release.objects[1]) == ("tool", "1.2", source)
    assert (release.namespace, release.helm_name) == ("there", "there-mine")


def test_flux_installs_a_git_path():
    source = flux_source("GitRepository", url="https://example.com/r.git", ref={"tag": "v1"})
    spec = {"path": "./deploy", "sourceRef": {"name": "upstream"}, "images": [{"name": "a"}]}
    [release] = read("Kustomization", spec, source)
    assert (release.name, release.version, release.repo) == ("deploy", "v1", source["spec"]["url"])
    assert release.options["kustomize"]["images"] is spec["images"]


def test_only_the_helm_chart_of_k3s_is_a_release():
    spec = {"chart": "tool", "valuesContent": "a: 1", "set": {"b": False}}
    [release] = read("HelmChart", spec, api_version="helm.cattle.io/v1")
    assert release.values(yaml.safe_load) == {"a": 1, "b": False}
    assert read("HelmChart", spec, api_version="source.toolkit.fluxcd.io/v1") == []


def test_a_subscription_is_approved_automatically_unless_it_says_otherwise():
    spec = {"name": "tool", "channel": "stable", "source": "mirror", "startingCSV": "tool.v1.2.3"}
    [release] = read("Subscription", spec)
    assert (release.method, release.version, release.namespace) == ("olm", "v1.2.3", "home")
    assert release.options == {"catalog": "mirror", "approval": "Automatic", "channel": "stable"}
