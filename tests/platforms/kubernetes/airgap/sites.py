"""Air-gapped specs, and a search for images that shares no code with gpufleet's."""

from gpufleet.features.stable_diffusion.build import MODEL_SHA256

REGISTRY = "mirror.example.com:5000/gpu"
AIRGAP = {"airgap": {"registry": REGISTRY, "packageRepoConfig": "packages"}}
KUBE_AIRGAP = {
    "airgap": {**AIRGAP["airgap"], "charts": "oci://mirror.example.com:5000/charts"},
    "nodeOS": "ubuntu24.04",
}
MPI_INSIDE = {"operators": {"mpi": {"repo": "https://git.example.com/mpi-operator.git"}}}
_MODEL = {"url": "https://files.example.com/sd.bin", "sha256": MODEL_SHA256}
MODEL_INSIDE = {"workloads": {"images": {"model": _MODEL}}}
FABRIC = """
fabrics:
  ib: {link: infiniband, subnets: 10.0.0.0/24}
pools:
  p: {fabrics: {ib: {interfaces: ib0}}}
"""
ENGINES = {
    "argocd": {"gitops": {"engine": "argocd", "repo": "https://git.example.com/c.git"}},
    "flux": {"gitops": {"engine": "flux", "repo": "https://git.example.com/c.git"}},
    "by-hand": {"gitops": None},
}


def job(image, **more):
    return {"workloads": {"w": {"type": "job", "image": image, **more}}}


def patch(kind, merge, name=None):
    target = {"kind": kind, **({"name": name} if name else {})}
    return {"patches": {"x": {"target": target, "merge": merge}}}


def images(repo, *options, name="c"):
    return repo.run("images", name, *options).stdout.splitlines()


def maps(value):
    """Every map inside a value."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from maps(item)


def named_images(objects):
    """The images of containers, and of repository, image and version fields."""
    for fields in maps(objects):
        if {"repository", "image", "version"} <= fields.keys():
            yield "{repository}/{image}:{version}".format(**fields)
        elif {"name", "image"} <= fields.keys():
            yield fields["image"]
