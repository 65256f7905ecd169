"""The real GPU Operator makes the exporter's monitor, and gives the exporter our list."""

from tests.lab.rig.lab import running_lab
from tests.lab.sites import EVERY_NODE, site
from tests.rules.tables import MONITORED
from tests.support.control_plane import install_crds
from tests.support.programs import upstream_crds

EXPORTER = "nvidia-dcgm-exporter"


def test_turning_monitoring_on(tmp_path):
    with running_lab(tmp_path, *site("flux")) as lab:
        install_crds(lab.plane, [p for p in upstream_crds() if "monitoring.coreos.com" in p.name])
        outcome = lab.bootstrap().edit(MONITORED)
        assert {run.family for run in outcome.stopped} == {EXPORTER}
        assert outcome.nodes(EXPORTER) == EVERY_NODE and outcome.understatements() == []

        monitors = {
            each["metadata"]["name"]: each for each in lab.plane.get("servicemonitors", "-A")
        }
        for name in (EXPORTER, "gpu-operator"):
            assert monitors[name]["metadata"]["labels"]["release"] == "kps"
        (endpoint,) = monitors[EXPORTER]["spec"]["endpoints"]
        assert endpoint["interval"] == "30s" and not endpoint.get("honorLabels")
        assert [each["targetLabel"] for each in endpoint["relabelings"]] == ["node"]

        ours = lab.repo.objects().one("ConfigMap", "dcgm-metrics-")
        for run in lab.kubelet.running(EXPORTER):
            (source,) = [v["configMap"] for v in run.pod["spec"]["volumes"] if "configMap" in v]
            assert source["name"] == ours["metadata"]["name"]
            assert [item["key"] for item in source["items"]] == list(ours["data"])
        assert len(lab.plane.get("prometheusrules", "-A")) == 3
