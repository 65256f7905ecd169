"""How objects reach the cluster, and users' own changes to them."""

from typing import Annotated, Any, Literal

from gpufleet.spec import fields as f
from gpufleet.spec.fields import OPENSHIFT, Section, doc

_ARGOCD: f.Where = {"engine": ["argocd"]}
_FLUX: f.Where = {"engine": ["flux"]}


class GitOps(Section, frozen=True, kw_only=True):
    engine: Annotated[Literal["argocd", "flux"], doc("Argo CD 3.2 or Flux 2.7, or newer.")]
    repo: Annotated[f.GitUrl | None, doc("This repository's URL.", required=_ARGOCD)] = None
    revision: Annotated[f.GitRef, doc("The branch, `refs/tags/<tag>` or commit to sync.")] = "main"
    path: Annotated[f.Folder, doc("The path of `overlays/` in that repository.")] = "overlays"
    namespace: Annotated[
        f.Name | None, doc("Default: `argocd`, `openshift-gitops` or `flux-system`.")
    ] = None
    project: Annotated[
        f.ObjectName | None,
        doc("An AppProject that exists. Default: one of gpufleet's own.", _ARGOCD),
    ] = None
    hub: Annotated[bool, doc("A central Argo CD knows the cluster by `name`.", _ARGOCD)] = False
    source: Annotated[
        f.ObjectName | None, doc("A GitRepository that exists, instead of `repo`.", _FLUX)
    ] = None


class Catalogs(Section, frozen=True, kw_only=True, rename="kebab"):
    redhat_operators: Annotated[f.ObjectName | None, doc("Holds NFD and SR-IOV.")] = None
    certified_operators: Annotated[f.ObjectName | None, doc("Holds NVIDIA's operators.")] = None


class AirGap(Section, frozen=True, kw_only=True):
    registry: Annotated[f.Registry, doc("The mirror. An image on this host and port stays.")]
    charts: Annotated[f.ChartRepo | None, doc("The Helm mirror.")] = None
    catalogs: Annotated[
        Catalogs, doc("The mirrored CatalogSources. Default: oc-mirror's names.", OPENSHIFT)
    ] = Catalogs()
    package_repo_config: Annotated[
        f.Name | None, doc("A ConfigMap that points compiling drivers at a package mirror.")
    ] = None


class Target(Section, frozen=True, kw_only=True):
    kind: Annotated[f.Word, doc("The objects' kind.")]
    name: Annotated[f.Line | None, doc("A glob for their names. Default: all.")] = None
    namespace: Annotated[f.Name | None, doc("Their namespace. Default: any.")] = None


class Patch(Section, frozen=True, kw_only=True):
    target: Annotated[Target, doc("The objects to change. Matching none is an error.")]
    merge: Annotated[dict[str, Any] | None, doc("An RFC 7386 merge patch.")] = None
    ops: Annotated[list[dict[str, Any]] | None, doc("RFC 6902 operations, instead.")] = None
    remove: Annotated[bool, doc("Leave the objects out, instead.")] = False


class Manifest(Section, frozen=True, kw_only=True):
    file: Annotated[f.Line, doc("Your own objects, relative to the file that names them.")]
    component: Annotated[
        f.Name | None, doc("Default: `manifests-<name>`, which is synced like a workload.")
    ] = None
