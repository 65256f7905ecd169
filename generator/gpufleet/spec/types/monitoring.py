"""What a Prometheus and a Grafana that exist are given."""

from typing import Annotated

from gpufleet.spec import fields as f
from gpufleet.spec.fields import Section, doc


class Monitoring(Section, frozen=True, kw_only=True):
    labels: Annotated[
        dict[f.LabelKey, f.LabelValue],
        doc("Labels by which Prometheus selects monitors and rules, such as `release: kps`."),
    ] = {}
    alerts: Annotated[dict[f.Word, bool], doc("`<name>: false` turns one alert off.")] = {}
