"""Objects that the strict schemas accept, and objects with one fault and its message."""

from tests.tools.trees import cluster_policy, manifest, widget, widget_crd


def mapping(**fields):
    return {"type": "object", "properties": fields}


TEXT = {"type": "string"}
PRESERVE = {"x-kubernetes-preserve-unknown-fields": True}
CRD = widget_crd(
    mapping(
        empty={"type": "object"},
        open=mapping(closed=mapping(a=TEXT)) | PRESERVE,
        openItems={"type": "array", "items": {"type": "object"}} | PRESERVE,
        byName={"type": "object", "additionalProperties": mapping(a=TEXT)},
        port={
            "x-kubernetes-int-or-string": True,
            "anyOf": [{"type": "integer"}, {"type": "string"}],
        },
        mode={"type": "string", "enum": ["fast"], "nullable": True},
        note=TEXT | {"nullable": True},
        positive={"type": "integer", "minimum": 0, "exclusiveMinimum": True},
        tags={"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
        pair=mapping(a=TEXT | {"default": "x"}, b=TEXT) | {"required": ["a", "b"]},
        either=mapping(a=TEXT, b=TEXT) | {"anyOf": [{"properties": {"a": {"minLength": 2}}}]},
        template={"type": "object", "x-kubernetes-embedded-resource": True} | PRESERVE,
        # Fields that are named like keywords.
        description=TEXT,
        format=TEXT,
        enum=mapping(properties=TEXT),
    )
)


def pod(**container):
    return manifest("v1", "Pod", spec={"containers": [{"name": "main", "image": "a", **container}]})


def with_metadata(base, **metadata):
    return base | {"metadata": {"name": "sample", **metadata}}


VALID = [
    widget({"open": {"anything": 1}, "openItems": [{"anything": 1}]}),
    widget({"byName": {"any": {"a": "x"}}, "port": 80, "note": None, "positive": 1}),
    widget({"port": "http", "pair": {"b": "x"}, "either": {"a": "xx", "b": "x"}}),
    widget({"description": "x", "format": "x", "enum": {"properties": "x"}}),
    widget({"template": pod()}),
    with_metadata(widget({}), labels={"nvidia.com/mig.config": "all-1g.6gb", "empty": ""}),
    pod(resources={"limits": {"cpu": "500m", "memory": "1.5Gi", "nvidia.com/gpu": 1}}),
    cluster_policy(),
]
INVALID = [
    (widget({"empty": {"a": 1}}), "spec.empty.a: unknown field. Remove it."),
    (widget({"open": {"closed": {"b": "x"}}}), "spec.open.closed.b: unknown field"),
    (widget({"byName": {"any": {"b": "x"}}}), "spec.byName.any.b: unknown field"),
    (widget({"port": True}), "spec.port: true is not a whole number or text"),
    (widget({"mode": "fats"}), 'spec.mode: "fats" is not allowed here. Did you mean "fast"?'),
    (widget({"mode": None}), "spec.mode: null is not allowed here"),
    (widget({"positive": 0}), "spec.positive: 0 is less than or equal to the minimum of 0"),
    (widget({"tags": ["a", "a"]}), "spec.tags: this list has non-unique elements"),
    (widget({"pair": {}}), "spec.pair.b: this required field is missing"),
    (widget({"either": {"a": "x"}}), "spec.either: this mapping is not valid under any"),
    (widget({"format": 1}), "spec.format: 1 is not text. Put the value in quotes."),
    (widget({"template": {"metadata": {"nme": "a"}}}), "spec.template.metadata.nme: unknown"),
    (widget({}) | {"spce": {}}, 'spce: unknown field. Did you mean "spec"?'),
    (with_metadata(widget({}), lables={}), 'metadata.lables: unknown field. Did you mean "labels"'),
    (with_metadata(widget({}), labels={"a": True}), "metadata.labels.a: true is not text"),
    (with_metadata(pod(), labels={"a": "x" * 64}), 'metadata.labels.a: "xxx'),
    (with_metadata(pod(), labels={"a b": "x"}), 'metadata.labels: "a b" has the wrong form'),
    (with_metadata(pod(), namespace="Team"), 'metadata.namespace: "Team" has the wrong form'),
    (pod(imge="a"), 'spec.containers[0].imge: unknown field. Did you mean "image"?'),
    (
        pod(resources={"limits": {"memory": "4GB"}}),
        'spec.containers[0].resources.limits.memory: "4GB" has the wrong form. Write a quantity',
    ),
    (manifest("v1", "Secret", stringData={"pin": 1234}), "stringData.pin: this value is not text"),
    (cluster_policy(mig=None), "spec.mig: null is not a mapping"),
]
