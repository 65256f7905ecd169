"""A finding points at the edit that changed what is wrong, not at one that only mentions it."""

import pytest

from gpufleet.extension.built import edit_between
from gpufleet.extension.inspection import blame
from tests.support.repo import KUBERNETES

APP = "workloads: {w: {type: deployment, image: example.com/a:1}}"
A, B = {"name": "a", "value": "1"}, {"name": "b", "value": "2"}


@pytest.mark.parametrize(
    ("old", "new", "terms"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": 2}}, ""),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 3, "c": 2}}, "a b 1 3"),
        ({"a": {"b": {"c": "x"}}, "d": 1}, {"d": 1}, "a b c x"),
        ({"env": [A, B]}, {"env": [B]}, "env name a value 1"),
        ({"env": [A, B]}, {"env": [A, B | {"value": "3"}]}, "env b value 2 3"),
        ({"env": [A]}, {"env": [A, A]}, "env name a value 1"),
        ({"a": ["x"]}, {"a": {"b": "y"}}, "a x b y"),
    ],
)
def test_an_edit_holds_only_what_differs(old, new, terms):
    assert edit_between(old, new, ()).terms == set(terms.split())


def blamed(repo, word, pod, **pod_patches):
    patches = {
        name: {"target": {"kind": "Deployment"}, "merge": {"spec": {"template": {"spec": spec}}}}
        for name, spec in pod_patches.items()
    }
    layer = {"workloads": {"w": {"pod": pod}}, "patches": patches}
    outcome = repo.cluster(KUBERNETES, APP, layer).compiled().outcome
    (deployment,) = outcome.built.objects("Deployment")
    return blame(outcome, deployment, word, "").path


def test_a_patch_that_repeats_a_value_is_not_blamed(repo):
    both = {"hostPID": True, "priorityClassName": "high"}
    assert blamed(repo, "hostPID", {}, one={"hostPID": True}, two=both) == ("patches", "one")
    assert blamed(repo, "hostPID", {"hostPID": True}, two=both) == ("workloads", "w", "pod")


def test_a_patch_is_blamed_for_what_it_removed_without_naming_it(repo):
    bare = {"containers": [{"name": "main", "image": "example.com/a:1"}]}
    assert blamed(repo, "nvidia.com/gpu", {}, one=bare, two={"hostPID": True}) == ("patches", "one")
