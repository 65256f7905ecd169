"""Our emitter: kustomize, PyYAML and a YAML 1.2 reader must all read back what was meant."""

import json
import subprocess

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from gpufleet.output.overlays import difference, kustomize_folder
from gpufleet.spec import limits
from gpufleet.yamltext import dump, dump_patch
from tests.support.programs import program

TRICKY = [
    *("y", "n", "Y", "No", "ON", "off", "null", "~", "", "=", "-", "---", "...", "- a", "? a"),
    *("1e3", "20e5", "0o17", "089", "0755", "0x1f", "0b1", "1_000", "1:30", "+1", ".5", ".inf"),
    *("2026-01-02", "2026-01-02T03:04:05Z", "0000:17:00.0", "4.20", "Inf", "NaN", "e3", "-e"),
    *("a: b", "a:", "a #b", "#a", "*a", "&a", "!a", "%a", "@a", "`a", "|", ">", "'", '"', "\\"),
    *(" a", "a ", "a\n", "a\n\n", "\na", " a\nb", "a \nb", "a\n b", "a\n\nb", "a\n---\nb", "\n"),
    *("a\tb", "a\r\nb", "\x00", "\x1b", "\xa0", "\u2028", "\ufeff", "\U0001f600"),
    *(
        "{a}",
        "[a]",
        "a,b",
        "$(A)",
        "${A}",
        "{{ a }}",
        "k" * limits.KEY_LENGTH,
        "a\n#b\n",
        "a\n...\n",
    ),
]
# The reader refuses these few, since kustomize cannot carry them however they are written.
LETTERS = st.characters(
    codec="utf-8", exclude_characters=[*map(chr, range(0x7F, 0xA0)), *"\ufffe\uffff"]
)
TEXT = (
    st.sampled_from(TRICKY) | st.text(LETTERS, max_size=8) | st.text("ay01:-#. \n'/e", max_size=8)
)
SCALARS = (
    TEXT
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
)
# gpufleet's reader gives << its YAML meaning, so no spec can hold it as a key.
KEYS = TEXT.filter(lambda key: key != "<<")
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


def typed(value):
    """Python takes True for 1, and JSON does not tell 1.0 from 1."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return (type(value), value) if isinstance(value, str | bool) else float(value)


@settings(max_examples=300)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_python_readers(value):
    text = dump(value)
    assert typed(yaml.safe_load(text)) == typed(value)
    assert typed(yaml.load(text, yaml.CSafeLoader)) == typed(value)
    assert typed(YAML(typ="safe", pure=True).load(text)) == typed(value)


def through_kustomize(folder, spec):
    """The spec as kubectl reads it from kustomize's output: written whole, and added by a patch."""

    def thing(name, spec):
        return {"apiVersion": "a.b/v1", "kind": "Thing", "metadata": {"name": name}, "spec": spec}

    operations = list(difference(thing("patched", {}), thing("patched", spec)))
    patches = [{"target": {"name": "patched"}, "patch": dump_patch(operations)}]
    files = kustomize_folder([thing("whole", spec), thing("patched", {})], patches=patches)
    for name, text in files.items():
        (folder / name).write_text(text)
    built = subprocess.run([program("kustomize"), "build", folder], capture_output=True, check=True)
    as_json = [
        program("kubectl"),
        "label",
        "--local",
        "-f",
        "-",
        "-o",
        "jsonpath={.spec}{'\\n'}",
        "a=b",
    ]
    read = subprocess.run(as_json, input=built.stdout, capture_output=True, check=True)
    return [json.loads(line) for line in read.stdout.decode().split("\n") if line]


def test_kustomize_reads_tricky_text(tmp_path):
    spec = {"values": TRICKY, "keys": dict.fromkeys(TRICKY, 1), "last": "a\nb\n"}
    assert typed(through_kustomize(tmp_path, spec)) == typed([spec, spec])


@settings(max_examples=12, phases=[Phase.generate])
@given(values=st.lists(VALUES, min_size=25, max_size=25))
def test_kustomize_reads_any_value(tmp_path_factory, values):
    spec = {"values": values}
    assert typed(through_kustomize(tmp_path_factory.mktemp("k"), spec)) == typed([spec, spec])


def test_other_types_are_refused():
    with pytest.raises(TypeError):
        dump({"a": (1, 2)})
