"""An index may leave out only what trying every entry would not find."""

import random

from gpufleet.kube.selector_index import SelectorIndex
from gpufleet.kube.selectors import Requirement, match
from gpufleet.model.membership import Probe, ProbeIndex

OPERATORS = ("In", "In", "In", "NotIn", "Exists", "DoesNotExist", "Gt")
PATTERNS = ("^(?:a-.*)$", "^(?:a-1.?)$", "^(?:a|b-2)$", "^(?:a)|(?:2)$", "-1", "^(?:(?i)A-1)$", "(")


def test_the_selector_index_finds_what_trying_each_finds():
    chance, found = random.Random(1), 0

    def term():
        keys = chance.sample("abc", chance.randint(0, 3))
        values = (tuple(chance.sample("xyz", chance.randint(0, 2))) for _ in keys)
        return list(map(Requirement, keys, chance.choices(OPERATORS, k=3), values))

    for _ in range(500):
        selectors = [[term() for _ in range(chance.randint(0, 2))] for _ in range(8)]
        labels = {key: chance.choice("xyz") for key in chance.sample("abc", chance.randint(0, 3))}
        known = chance.choice([None, {"a"}, {"a", "b", "c"}])
        every = [(n, match(selector, labels, known)) for n, selector in enumerate(selectors)]
        expected = [(number, each) for number, each in every if each]
        assert list(SelectorIndex(enumerate(selectors)).matching(labels, known)) == expected
        found += len(expected)
    assert 500 < found < 3500


def test_the_probe_index_keeps_every_pattern_that_fits_and_spares_others():
    index = ProbeIndex((pattern, None, [pattern]) for pattern in PATTERNS)
    named = map(Probe, ("a", "a-1", "a-12", "ab", "b-2", "c-1", "c2"))
    for probe in (*named, *(Probe(pattern=pattern) for pattern in PATTERNS)):
        assert set(filter(probe.fits, PATTERNS)) <= set(index.near(probe)), probe
    assert "^(?:a-.*)$" not in index.near(Probe("c-1"))
