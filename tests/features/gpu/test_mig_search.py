"""The placement search, against NVIDIA's own layouts and against trying everything."""

import itertools
import random
from collections import Counter

import pytest
import yaml

from gpufleet.catalog.gpus import catalogue
from gpufleet.model.mig import arrange, full_layouts, nearest_fit
from tests.support.programs import mirror_file
from tests.support.repo import KUBERNETES

DEFAULTS = "NVIDIA/gpu-operator/v26.7.0/assets/state-mig-manager/0400_configmap.yaml"
LAYOUTS = catalogue().mig_layouts


def fits_by_brute_force(layout, counts):
    profiles = [layout.profile(name) for name in counts]
    if any(counts[profile.name] > profile.max_instances for profile in profiles):
        return False
    if sum(n for name, n in counts.items() if name.endswith(("+me", "+me.all"))) > 1:
        return False
    choices = [itertools.combinations(p.placements, counts[p.name]) for p in profiles]
    for chosen in itertools.product(*choices):
        spans = [tuple(map(int, place.split(":"))) for places in chosen for place in places]
        slices = [at for start, size in spans for at in range(start, start + size)]
        if len(slices) == len(set(slices)):
            return True
    return False


def random_counts(layout, rng):
    weights = [1 / profile.memory_slices for profile in layout.profiles]
    return Counter(p.name for p in rng.choices(layout.profiles, weights, k=rng.randint(1, 6)))


@pytest.mark.parametrize("name", LAYOUTS)
def test_search_agrees_with_brute_force(name):
    layout, rng, verdicts = LAYOUTS[name], random.Random(name), Counter()
    for _ in range(300):
        counts = random_counts(layout, rng)
        found = arrange(layout, counts)
        assert (found is not None) == fits_by_brute_force(layout, counts), counts
        verdicts[found is None] += 1
        if found:
            assert Counter(instance.profile for instance in found) == counts
            assert all(a.start + a.size <= b.start for a, b in itertools.pairwise(found))
            assert all(f"{i.start}:{i.size}" in layout.profile(i.profile).placements for i in found)
    assert min(verdicts[True], verdicts[False]) > 30


@pytest.mark.parametrize("name", ["a30-24gb", "a100-40gb", "rtx-pro-6000-96gb"])
def test_the_nearest_layout_fits_and_keeps_the_most(name):
    layout, rng = LAYOUTS[name], random.Random(name)
    for _ in range(60):
        counts = random_counts(layout, rng)
        nearest = Counter(nearest_fit(layout, counts))
        assert fits_by_brute_force(layout, nearest)
        one_more = itertools.combinations(counts.elements(), (nearest & counts).total() + 1)
        assert not any(fits_by_brute_force(layout, Counter(kept)) for kept in one_more)


def test_full_layouts_of_the_a30():
    assert full_layouts(LAYOUTS["a30-24gb"]) == [
        {"4g.24gb": 1},
        {"2g.12gb": 2},
        {"2g.12gb": 1, "1g.6gb": 2},
        {"1g.6gb": 4},
    ]


def cards_named(entry):
    """By its device filter or, without one, every card that has its profiles."""
    filters = entry.get("device-filter", [])
    ids = {word[2:6].lower() for word in ([filters] if isinstance(filters, str) else filters)}
    for gpu_id, gpu in catalogue().models.items():
        has_profiles = gpu.layout and all(map(gpu.layout.profile, entry["mig-devices"]))
        if ids.intersection(gpu.pci_device_ids) if ids else has_profiles:
            yield gpu_id


def test_every_layout_of_nvidias_default_config_is_accepted(repo):
    text = yaml.safe_load(mirror_file(DEFAULTS).read_text())["data"]["config.yaml"]
    configs = yaml.safe_load(text)["mig-configs"]
    entries = [entry for config in configs.values() for entry in config if entry.get("mig-devices")]
    pools = {
        f"p{number}-{gpu_id}": {
            "nodes": f"n{number}-{gpu_id}",
            "gpu": gpu_id,
            "gpusPerNode": 1,
            "mig": [{"profiles": entry["mig-devices"]}],
        }
        for number, entry in enumerate(entries)
        for gpu_id in cards_named(entry)
    }
    assert len(pools) > 100
    repo.cluster(KUBERNETES, {"pools": pools})
    assert [(f["line"], f["message"]) for f in repo.findings()] == []
