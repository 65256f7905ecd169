"""A draft as the text of a spec, below the notes for its owner."""

import re
import textwrap

from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.site import Notes
from gpufleet.output.commented_yaml import WIDTH, commented_yaml

_ORDER = (
    *("apiVersion", "platform", "version", "stack", "distribution", "nodeOS"),
    *("pools", "gpuModels", "fabrics", "driver", "toolkit", "nicDriver", "proxy", "pullSecrets"),
    *("operators", "ignore", "patches"),
)
_FOR_ONE_LINE = re.compile(r"[^ -~\xa1-\ud7ff\ue000-\ufefe]|[\u2028\u2029]")


def spec_text(draft: Draft, notes: Notes) -> str:
    lines = [
        "# Imported from a running cluster. Check it with `gpufleet plan --live` before you sync."
    ]
    for title, entries in notes.sections().items():
        lines += ["#", f"# {title}:"]
        for entry in entries:
            lines += textwrap.wrap(
                _FOR_ONE_LINE.sub("?", entry[:1000]),
                WIDTH,
                initial_indent="# - ",
                subsequent_indent="#   ",
                break_long_words=False,
                break_on_hyphens=False,
            )
    ordered = {key: draft.spec[key] for key in sorted(draft.spec, key=_ORDER.index)}
    return "\n".join([*lines, commented_yaml(ordered, draft.comments)])
