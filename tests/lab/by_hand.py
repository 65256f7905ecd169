"""The manual's steps for a driver edit that the operator does not pace, run as they are written."""

import re
import textwrap

from tests.lab.rig.kubelet import DRIVER
from tests.support.repo import ROOT


def edit_in_turn(lab, nodes, *layers, delete=()):
    """`delete` has the NVIDIADrivers that stay behind."""
    page = (ROOT / "docs/guides/upgrading.md").read_text()
    detach, swap = map(textwrap.dedent, re.findall(r"^ +```sh\n(.*?)^ +```", page, re.S | re.M))
    variables = {"NODES": " ".join(nodes), "NAMESPACE": "gpu-operator"}

    def after_the_merge():
        for name in delete:
            lab.plane.kubectl("delete", "nvidiadriver", name)
        lab.settle()
        lab.shell(swap, **variables)

    lab.shell(detach, **variables)
    outcome = lab.edit(*layers, by_hand=after_the_merge)
    assert [run.node for run in outcome.reloads()] == nodes
    assert (outcome.pace(DRIVER), outcome.most_down(DRIVER)) == ("rolling", 1)
    return outcome
