"""Small rendered trees, written by hand."""

import json

import yaml
from click.testing import CliRunner

from gpufleet.cli.main import cli


def manifest(api_version, kind, name="sample", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def cluster_policy(**spec):
    required = "daemonsets dcgm dcgmExporter devicePlugin driver gfd nodeStatusExporter operator"
    empty = {name: {} for name in [*required.split(), "toolkit"]}
    return manifest("nvidia.com/v1", "ClusterPolicy", "cluster-policy", spec=empty | spec)


def widget_crd(spec):
    schema = {"type": "object", "properties": {"spec": spec}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "widgets.example.com",
        spec={
            "group": "example.com",
            "names": {"kind": "Widget", "plural": "widgets"},
            "scope": "Namespaced",
            "versions": [version],
        },
    )


def widget(spec):
    return manifest("example.com/v1", "Widget", spec=spec)


def write_component(folder, objects=(), **kustomization):
    folder.mkdir(parents=True, exist_ok=True)
    if objects:
        (folder / "objects.yaml").write_text(yaml.safe_dump_all(objects))
        kustomization["resources"] = ["objects.yaml"]
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))


def write_listing(folder, about):
    files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.yaml"))
    listing = {"format": 1, "about": about, "files": files, "executable": []}
    (folder / ".gpufleet.json").write_text(json.dumps(listing))


def write_cluster(root, name, components, platform="kubernetes", version="1.34", stack="26.7"):
    folder = root / "overlays" / name
    folder.mkdir(parents=True, exist_ok=True)
    for component, objects in components.items():
        write_component(folder / component, objects)
    write_listing(folder, {"platform": platform, "version": version, "stack": stack})


def gpufleet(root, *arguments):
    command = ["-C", str(root), *map(str, arguments)]
    return CliRunner().invoke(cli, command, catch_exceptions=False)
