"""`explain ALERT`."""

import re

from gpufleet.extension.explaining import Entry, Table, Topics
from gpufleet.features.monitoring.alerts import EVERY_ALERT


def _entry(topic: str) -> Entry | None:
    for alert in EVERY_ALERT:
        if alert.name.lower() == topic.lower():
            facts = {"Action": alert.action, "What to do": alert.advice, "Query": alert.expression}
            facts |= {"For": alert.patience} if alert.patience else {}
            facts["To silence"] = f"monitoring: {{alerts: {{{alert.name}: false}}}}"
            summary = re.sub(r"{{ \$(?:labels\.)?(\w+) }}", r"<\1>", alert.summary)
            return Entry(alert.name, summary, facts, {})
    return None


def _listing() -> Table:
    return [["Alert", "Action"], *([alert.name, alert.action] for alert in EVERY_ALERT)]


TOPICS = Topics("alerts", _listing, _entry)
