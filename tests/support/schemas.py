"""Objects in memory against the schemas of `validate`, with no process started."""

from functools import cache

from gpufleet.analysis.validate import Failure, kubernetes_minor, object_label, schemas_among
from gpufleet.catalog.upstream import crd_files
from gpufleet.tools.schema_set import SchemaSet


def validate_objects(objects, *, platform="kubernetes", version=None, stack=None):
    objects = list(objects)
    minor = kubernetes_minor(platform, version)
    own, unusable = schemas_among(objects)
    schemas = SchemaSet(minor, crd_files(stack), own) if own else _upstream_set(minor, stack)
    return [
        Failure(found.message, found.fix, object=object_label(manifest), field=found.field)
        for index, manifest in enumerate(objects)
        for found in schemas.violations(manifest) or unusable.get(index, [])
    ]


@cache
def _upstream_set(minor, stack):
    return SchemaSet(minor, crd_files(stack), {})
