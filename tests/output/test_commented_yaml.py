import subprocess
import sys

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from gpufleet.output.commented_yaml import commented_yaml
from gpufleet.spec.nodes import to_data
from gpufleet.spec.reader import parse

LOOKALIKES = ["y", "no", "1e3", "4.20", "0755", "0o17", "1:30", "~", "", "=", "2026-01-01"]
LOOKALIKES += [
    "a,b",
    "a:b",
    "a #b",
    "1g.5gb",
    "a\nb",
    "a\n",
    " a\n\n",
    "\x1b\x85\u2028",
    "k " * 200,
]
LOOKALIKES += ["long " * 100]
TEXT = st.sampled_from(LOOKALIKES) | st.text()
# gpufleet reads this key as a merge, however it is quoted.
KEYS = TEXT.filter(lambda text: text != "<<")
SCALARS = TEXT | st.none() | st.booleans() | st.integers(-9, 10**9) | st.sampled_from([1.5, 1e16])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@given(VALUES)
@example([*LOOKALIKES, "<<"])
@example([{}, "A", "y"])
@example([[text] for text in LOOKALIKES])
@example([{text: text} for text in LOOKALIKES])
def test_values_are_read_back_as_they_were(value):
    spec = {"first": value, "inner": {"value": value, "last": 1}}
    text = commented_yaml(spec, {("inner", "value"): "why"})
    (document,), findings = parse(text, "spec.yaml")
    assert (to_data(document), findings) == (spec, [])
    assert yaml.load(text, yaml.CSafeLoader) == spec


def test_comments_stay_with_their_keys():
    spec = {"a": {"b": "y", "c": ["0000"], "d": {"e": 1}, "f": {"g": {"h": None}}}, "i": "4.20"}
    spec["a"] |= {"j": [{"k": 1}], "l": "two\nlines"}
    comments = {("a", key): f"on {key}" for key in "bcdfjl"} | {("gone",): "on nothing"}
    assert commented_yaml(spec, comments).splitlines() == [
        "a:",
        '  b: "y"  # on b',
        '  c: ["0000"]  # on c',
        "  d: {e: 1}  # on d",
        "  f:  # on f",
        "    g: {h: null}",
        "  # on j",
        "  j:",
        "    - {k: 1}",
        "  # on l",
        "  l: |-",
        "    two",
        "    lines",
        'i: "4.20"',
    ]


@pytest.mark.parametrize("command", ["render", "check"])
def test_other_commands_import_neither_ruamel_nor_the_importer(repo, command):
    code = "import sys; from gpufleet.cli.main import cli; cli(standalone_mode=False)"
    root = repo.examples("dgx-airgap").root
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; print(*sys.modules)", "-C", root, command],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = done.stdout.split()
    assert "gpufleet.pipeline" in loaded
    assert not [name for name in loaded if name.startswith("ruamel") or ".importing" in name]
