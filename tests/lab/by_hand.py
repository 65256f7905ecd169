"""The manual's steps for driver edits that need a person, run as they are written."""

import re
import textwrap

from tests.lab.rig.kubelet import DRIVER
from tests.support.repo import ROOT


def _steps(heading):
    page = (ROOT / "docs/guides/upgrading.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    return map(textwrap.dedent, re.findall(r"^ +```sh\n(.*?)^ +```", section, re.S | re.M))


def _variables(nodes):
    return {"NODES": " ".join(nodes), "NAMESPACE": "gpu-operator"}


def turn_per_pool_on(lab, nodes, *layers):
    hold, release = _steps("Turn `perPool` on")
    lab.shell(hold, **_variables(nodes))
    return lab.edit(*layers, by_hand=lambda: lab.shell(release, **_variables(nodes)))


def edit_in_turn(lab, nodes, *layers, delete=()):
    """`delete` has the NVIDIADrivers that stay behind."""
    detach, swap = _steps("Edits that the operator does not pace")
    variables = _variables(nodes)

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
