"""The search for a name that two node patterns share, against trying every short name."""

import itertools
import random
import re

import pytest

from gpufleet.model.patterns import common_name, matching

PIECES = ["a", "b", "-", ".", "[ab]", "[^a]", r"\d", "(a|1)", "(?:ab)", "(a|b-)"]
REPEATS = ["", "", "", "?", "*", "+", "{2}", "{0,2}", "+?"]
NAMES = [
    name
    for length in range(1, 5)
    for name in map("".join, itertools.product("ab1-", repeat=length))
    if "-" not in (name[0], name[-1])
]


def test_a_common_name_is_found_whenever_there_is_one():
    rng, overlapping = random.Random(0), 0
    for _ in range(400):
        first, second = (
            "".join(rng.choice(PIECES) + rng.choice(REPEATS) for _ in range(rng.randint(1, 3)))
            for _ in range(2)
        )
        found = matching(first, matching(second, NAMES))
        ours, theirs = re.compile(first), re.compile(second)
        assert found == [name for name in NAMES if ours.fullmatch(name) and theirs.fullmatch(name)]
        if found:
            overlapping += 1
            assert matching(first, matching(second, [common_name(first, second)])), (first, second)
    assert overlapping > 50


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        (r"^ip-10-0-\d+-\d+\.ec2\.internal$", r"ip-10-0-4[0-9]-.*", "ip-10-0-40-0.ec2.internal"),
        (r"(?i)GPU-[[:digit:]]{3}", r"gpu-1\d*", "gpu-100"),
        ("gpu-a.*", "gpu-b.*", None),
        ("gpu-[0-9]{2}", "gpu-[0-9]{3}", None),
        ("((a*)*)*b", "((a{9}){9})*c", None),
    ],
)
def test_examples(first, second, name):
    assert common_name(first, second) == name
