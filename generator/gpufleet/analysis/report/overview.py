"""The fleet as a whole: each cluster with its findings, and the totals."""

import json
from collections import Counter
from dataclasses import replace
from fractions import Fraction

from msgspec import Struct

from gpufleet.analysis.report.cards import MODES, Mode
from gpufleet.analysis.report.clusters import ClusterView
from gpufleet.findings import Finding
from gpufleet.pipeline import Fleet


class Entry(Struct, frozen=True):
    view: ClusterView
    # Errors first.
    findings: list[Finding]

    @property
    def severities(self) -> Counter[str]:
        return Counter(finding.severity for finding in self.findings)

    @property
    def status(self) -> str:
        return self.findings[0].severity if self.findings else "ok"

    @property
    def words(self) -> str:
        """What the search looks in, apart from node names."""
        view = self.view
        words = [view.name, view.file, view.title, *view.facts]
        for pool in view.pools:
            words += [pool.name, pool.gpu, pool.gpu_id, *pool.nodes, *pool.facts]
            words += [word for mode in pool.modes for word in (mode, MODES[mode])]
            for block in (block for card in pool.cards for block in card.blocks):
                words += [block.key, block.sharing]
            words += [usage.resource for usage in pool.usage]
            for wiring in pool.wiring:
                words += [wiring.fabric, *wiring.facts]
                for rail in wiring.rails:
                    words += [*rail.ports, rail.resource, rail.network, rail.subnet, rail.gateway]
        words += [word for w in view.workloads for word in (w.name, w.kind, w.owner)]
        words += [word for t in view.tenants for word in (t.name, *t.users, *t.groups)]
        words += [word for f in self.findings for word in (f.rule, f.severity, f.file, f.message)]
        return " ".join(dict.fromkeys(" ".join(filter(None, words)).lower().split()))

    @property
    def node_index(self) -> str:
        """For the search: each pool's name, and its range lists or its pattern, as JSON."""
        pools = [pool for pool in self.view.pools if pool.found_by in ("name", "pattern")]
        return json.dumps([[p.name, p.found_by, p.nodes] for p in pools], separators=(",", ":"))


class Overview:
    def __init__(self, fleet: Fleet[ClusterView]) -> None:
        findings: dict[str | None, list[Finding]] = {}
        for finding in sorted(fleet.findings, key=lambda finding: finding.severity != "error"):
            whose = finding.cluster if finding.cluster in fleet.results else None
            findings.setdefault(whose, []).append(finding)
        self.entries = [Entry(view, findings.get(name, [])) for name, view in fleet.results.items()]
        self.entries.sort(key=lambda entry: (entry.status != "error", entry.view.name))
        # Findings about the repository's folders, which belong to no cluster.
        self.stray = findings.get(None, [])
        # As `check` counts: a parent's mistake is one, however many clusters inherit it.
        distinct = {replace(finding, cluster=None) for finding in fleet.findings}
        self.severities = Counter(finding.severity for finding in distinct)
        views = [entry.view for entry in self.entries]
        # GPUs by model and by how they are cut; the commonest model first.
        models: dict[str, Counter[Mode]] = {}
        self.taken_by_model: dict[str, Fraction] = {}
        for pool in (pool for view in views for pool in view.pools):
            models.setdefault(pool.gpu, Counter()).update(pool.modes)
            self.taken_by_model[pool.gpu] = self.taken_by_model.get(pool.gpu, 0) + pool.taken
        self.taken = sum(self.taken_by_model.values())
        self.models = sorted(models.items(), key=lambda model: (-model[1].total(), model[0]))
        self.platforms = Counter(view.platform for view in views if view.platform)
        self.nodes = sum(view.nodes for view in views)
        self.pools = sum(len(view.pools) for view in views)
        self.gpus = sum(view.gpus for view in views)
        self.requested = sum(each.requested for view in views for each in view.workloads)
        self.running = sum(each.running for view in views for each in view.workloads)
