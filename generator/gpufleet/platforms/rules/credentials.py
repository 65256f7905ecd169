"""Passwords and tokens in a spec or a carried file, which would be committed to Git."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from gpufleet.extension.rules import (
    SCHEDULED,
    Outcome,
    Problem,
    checks_model,
    checks_outcome,
    warning,
)
from gpufleet.findings import KeyPath
from gpufleet.kube.objects import Object, describe, dig_map
from gpufleet.memo import remembered
from gpufleet.model.cluster import Cluster
from gpufleet.spec.validation import dotted

# Only at the end of a name, so that MAX_TOKENS, TOKENIZER and TOKEN_FILE pass.
_SECRET_NAME = re.compile(
    r"(?i)(?:token|passw(?:or)?d|passphrase|[-_]pass|(?:client|app|jwt|api|oauth)[-_]?secret|"
    r"(?:api|access|secret|private|license)[-_]?key)$"
)
_MODELS_TOKEN = re.compile(
    r"(?i)(?:^|[-_])(?:[be]os|pad|unk|sep|cls|mask|stop|start|end|per|first|next|max|image)[-_]token$"
)
# A reference, a path, a placeholder, a switch or a count.
_NO_SECRET = re.compile(
    r"(?i)[$/<{%-].*|true|false|yes|no|none|null|empty|dummy|unused|auto|[0-9.]{0,5}", re.DOTALL
)
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:hf_[A-Za-z0-9]{30}|nvapi-[-\w]{30}|gh[pousr]_[A-Za-z0-9]{30}|"
    r"glpat-[-\w]{20}|AKIA[0-9A-Z]{16})|PRIVATE KEY-----"
)
_LOGIN = re.compile(r"://[^/\s:@]{0,200}:(?![$<{])[^/\s@]{1,500}@")
_SETTING = re.compile(r"""(?<![-\w])(?:(\w{1,100})=|(--[-\w]{1,100})[= ])["']?([^\s"'&]{1,200})""")

SECRET_IN_GIT = warning(
    "secret-in-git",
    reason="Specs and overlays are committed, so everyone who can read the repository, or any "
    "copy of its history, has the credential.",
    fix="Create a Secret by hand, or carry a SealedSecret or an ExternalSecret. In a workload's "
    "`env`, name it with `{secret: <name>, key: <key>}`. Replace a credential that was pushed.",
    source="Kubernetes' good practices for Secrets",
)
_IN_A_URL = "a URL with a password"
_ON_SLURM = "Read it from a file that only its owner can open, with a line in `setup`."


def _is_secret(name: object, value: object) -> bool:
    if not isinstance(name, str) or not isinstance(value, str):
        return False
    return _names_a_secret(name[-40:]) and not _NO_SECRET.fullmatch(value)


@lru_cache(maxsize=1024)
def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _MODELS_TOKEN.search(name)


# A fleet's specs mostly hold the same texts.
@lru_cache(maxsize=1024)
def _in_text(value: str) -> str | None:
    if len(value) < 10:
        return None
    named = (
        name or flag
        for name, flag, given in _SETTING.findall(value)
        if _is_secret(name or flag, given)
    )
    if name := next(named, None):
        return f"the value of {name}"
    if _TOKEN.search(value):
        return "a token or a private key"
    return _IN_A_URL if _LOGIN.search(value) else None


def _credentials(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Where each stands, and words for it that do not repeat it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            name = value.get("name") if key == "value" else key
            if _is_secret(name, inner):
                yield (*path, key), f"the value of {name}"
            elif key != "ignore":
                yield from _credentials(inner, (*path, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            option = value[index - 1] if index else None
            if isinstance(option, str) and option.startswith("--") and _is_secret(option, inner):
                yield (*path, index), f"the value of {option}"
            else:
                yield from _credentials(inner, (*path, index))
    elif isinstance(value, str) and (found := _in_text(value)):
        yield path, found


@remembered
def _in_section(key: str, value: Any) -> list[tuple[KeyPath, str]]:
    return list(_credentials({key: value}))


@checks_model(SECRET_IN_GIT, on=SCHEDULED)
def specs_hold_no_credentials(cluster: Cluster) -> Iterator[Problem]:
    fix = None if cluster.is_kube else _ON_SLURM
    sections = (_in_section(*each) for each in cluster.source.data.items())
    for path, what in chain.from_iterable(sections):
        holds = f"{dotted(path)} holds a password, which" if what is _IN_A_URL else what[:200]
        own_fix = "Take it out of the URL, and give it to its reader in a Secret."
        message = f"{holds} would be committed in the clear"
        yield Problem(path, message, own_fix if what is _IN_A_URL and not fix else fix)


def _carried_credential(obj: Object) -> str | None:
    if "sops" in obj or obj["kind"] in ("CustomResourceDefinition", "SealedSecret"):
        return None
    data = dig_map(obj, "data") | dig_map(obj, "stringData") if obj["kind"] == "Secret" else {}
    return "the data" if data else next((what for _, what in _credentials(obj)), None)


@checks_outcome(SECRET_IN_GIT)
def manifests_hold_no_credentials(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.edited:
        origin = outcome.built.origin(obj)
        if origin.place and (what := _carried_credential(obj)):
            message = f"in {describe(obj)}, {what[:200]} would be committed in the clear"
            yield Problem(origin.path, message, place=origin.place)
