"""Finds every place that names an image and, given a registry, points it there."""

from typing import Any

from gpufleet.catalog.stacks import ChartImage
from gpufleet.extension.built import Built, Chart, GitSource, ImageUse, ImageUses, Origin
from gpufleet.extension.operands import DriverTag, Operands
from gpufleet.kube.image_names import joined, names_host, on_mirror, split
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, put
from gpufleet.kube.releases import releases_in
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import Helm

_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
_FOLDER = {"repoURL", "targetRevision", "path"}


def search(cluster: Cluster, built: Built, registry: str | None = None) -> ImageUses:
    """Changes nothing without a `registry`."""
    searcher = _Searcher(cluster, registry)
    for component in built.components:
        if cluster.spec.gitops is None:
            searcher.origin = Origin(component.path)
            if isinstance(source := component.source, Chart):
                searcher.chart(source.name, source.version, source.values, ())
            elif isinstance(source, GitSource):
                searcher.overrides(source.images)
        for obj in component.objects:
            kind = obj["kind"]
            searcher.origin = origin = built.origin(obj)
            resource = cluster.features.custom_resources.get(kind)
            if resource and resource.operands:
                searcher.policy(resource.operands(cluster, built, obj))
            elif kind in kinds("sync-unit", "helm-values"):
                searcher.engine_object(obj, built)
            # Of our own objects, only workloads hold pods.
            elif kind not in kinds("opaque") and (
                kind in kinds("workload") or component.cascades or origin.place or origin.edits
            ):
                searcher.anywhere(obj)
    return searcher.found


class _Searcher:
    def __init__(self, cluster: Cluster, registry: str | None) -> None:
        self.cluster, self.registry = cluster, registry
        self.found = ImageUses()
        # Of the object that is being searched.
        self.origin = Origin(())

    def _see(
        self, reference: str, *, pulled: bool = True, driver: DriverTag | None = None
    ) -> tuple[str, str] | None:
        """Notes an image. Returns its name on the mirror and its version, if it has to move."""
        parts = split(reference)
        if parts is None:
            self.found.unknown.append(f'"{reference[:200]}" is not the name of an image.')
            return None
        name, version = parts
        if pulled:
            self.found.uses.append(ImageUse(name, version or ":latest", self.origin, driver))
        moved = on_mirror(name, self.registry) if self.registry else name
        return None if moved == name else (moved, version)

    def _whole(self, holder: dict[str, Any], key: str) -> None:
        if isinstance(holder.get(key), str) and (moved := self._see(holder[key])):
            holder[key] = "".join(moved)

    def anywhere(self, value: Any) -> None:
        """Containers at any depth, as kustomize finds them, and `image` fields with a host."""
        if isinstance(value, list):
            for item in value:
                if isinstance(item, (dict, list)):
                    self.anywhere(item)
            return
        for key, item in value.items():
            if key in _CONTAINER_LISTS and isinstance(item, list):
                for container in dig_maps(value, key):
                    self._whole(container, "image")
            elif key == "image":
                self._image_field(value, item)
            elif key != "metadata" and isinstance(item, (dict, list)):
                self.anywhere(item)

    def _image_field(self, holder: dict[str, Any], image: object) -> None:
        if isinstance(image, str):
            if names_host(image) and split(image):
                self._whole(holder, "image")
        elif isinstance(image, dict):
            # An image volume, or the usual form of charts and custom resources.
            self._whole(image, "reference")
            name, tag = image.get("repository"), image.get("tag")
            is_whole = isinstance(name, str) and names_host(name) and tag
            if is_whole and (moved := self._see(joined(str(name), tag))):
                image["repository"] = moved[0]

    def policy(self, operands: Operands) -> None:
        shared = operands.defaults
        for operand in operands.all:
            fields = operand.fields
            if self.registry and fields.get("enabled") is False:
                # Nobody mirrors it, so the policy must not seem to need it.
                for key in ("repository", "image", "version"):
                    fields.pop(key, None)
                continue
            image = fields["image"]
            repository = fields.get("repository") or shared.get("repository")
            version = fields.get("version") or shared.get("version")
            # With neither, `image` is the whole reference (NVIDIA/gpu-operator internal/image/).
            reference = (
                joined(f"{repository}/{image}", version or "") if repository or version else image
            )
            if moved := self._see(reference, pulled=operand.runs, driver=operand.driver):
                if repository:
                    fields["repository"] = moved[0].removesuffix(f"/{image}")
                else:
                    fields["image"] = "".join(moved)
        if self.registry and names_host(f"{shared.get('repository')}/"):
            shared["repository"] = on_mirror(shared["repository"], self.registry).rstrip("/")

    def engine_object(self, obj: Object, built: Built) -> None:
        def find(kind: str, name: str, namespace: str) -> Object | None:
            return next((o for o in built.objects(kind) if o["metadata"]["name"] == name), None)

        spec = dig_map(obj, "spec")
        self.overrides(dig(spec, "source", "kustomize", "images") or spec.get("images"))
        if self.origin.place:
            self.found.unknown.append(
                f"{describe(obj)} installs objects that gpufleet cannot see, with their images."
            )
            self.anywhere(obj)
            return
        # Most of our own Applications only sync a folder of the tree.
        if dig_map(spec, "source").keys() == _FOLDER and not self.origin.edits:
            return
        for release in releases_in(obj, find):
            if release.method == "helm":
                self.chart(release.name, release.version, *release.values_at)

    def overrides(self, images: object) -> None:
        """Kustomize's `images`, as maps or, in Argo CD's spelling, as `old=new:tag`."""
        if not isinstance(images, list):
            return
        for index, entry in enumerate(images):
            if isinstance(entry, str):
                old, _, new = entry.rpartition("=")
                if moved := self._see(new):
                    old = old or new.removesuffix(moved[1])
                    images[index] = f"{old}={''.join(moved)}"
            elif version := dig(entry, "digest") or dig(entry, "newTag"):
                name = str(entry.get("newName") or entry.get("name"))
                if moved := self._see(joined(name, version)):
                    entry["newName"] = moved[0]

    def chart(self, name: str, version: str, holder: dict[str, Any], path: tuple[str, ...]) -> None:
        """The images of one of our charts, whose values are at `path` in `holder`."""
        installs = (operator.install for operator in self.cluster.operators.values())
        helm = next((i for i in installs if isinstance(i, Helm) and i.source.name == name), None)
        if helm is None:
            self.found.unknown.append(f"gpufleet does not know the images of the chart {name}.")
            return
        known, number = helm.source, version.removeprefix("v")
        if number != known.version.removeprefix("v"):
            self.found.unknown.append(
                f"The images of the chart {name} {version} are inferred from those of "
                f"{known.version}: compare them with `helm template`."
            )
        values = dig_map(holder, *path)
        for image in known.images:
            is_on = dig(values, *image.switch.split(".")) if image.switch else True
            if image.on if is_on is None else is_on:
                self._chart_image(helm, image, number, holder, [*path, *image.at.split(".")])
        # Where charts and their subcharts take whole objects.
        for key in ("extraObjects", "extraDeploy"):
            for each in (values, *values.values()):
                self.anywhere(dig_maps(each, key))

    def _chart_image(
        self, helm: Helm, image: ChartImage, number: str, holder: dict[str, Any], path: list[str]
    ) -> None:
        pulled = helm.pulls(self.cluster, image)
        default, own = image.image.replace("{version}", number), dig(holder, *path)
        if not image.fields:
            # The SR-IOV operator leaves out a plugin whose image is empty.
            if own != "" and (moved := self._see(str(own or default), pulled=pulled)):
                put(holder, path, "".join(moved))
            return
        defaults = default.rsplit(":", 1)
        defaults[:1] = defaults[0].rsplit("/", len(image.fields) - 2)
        *names, tag = (
            str(dig(own, key) or value) for key, value in zip(image.fields, defaults, strict=True)
        )
        if moved := self._see(joined("/".join(names), tag), pulled=pulled):
            repository = moved[0].removesuffix(f"/{names[1]}") if names[1:] else moved[0]
            put(holder, [*path, image.fields[0]], repository)
