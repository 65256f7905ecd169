"""Keeps credentials out of a spec, which goes into Git."""

import re
from typing import Any

# PASS_DEVICE_SPECS is the device plugin's, and `key`, `secretName` and `secretEnv` only refer.
_SECRET_NAME = re.compile(
    r"(?i)passw(?:or)?d|passphrase|(?:^|_)(?:pass|pwd|auth|pat)$|token|secret|credential|"
    r"(?:api|access|private|license|activation|_)[-_]?key|authorization|dockerconfigjson"
)
_REFERENCE = re.compile(r"(?i)(?:name|ref|env|file|path|dir)$|^existing|pullsecret")
_USERINFO = re.compile(r"(?<=://)[^/\s]*@|^[^/\s:@]+:[^/\s]*@(?!sha256:)")
_ASSIGNMENT = re.compile(r"(?<![\w.-])([\w.-]{1,100})=[^\s&,]")


def without_credentials(value: Any, found: list[str], key: str = "") -> Any:
    """A copy without passwords, tokens and Secrets. `found` gets the name of each."""
    if isinstance(value, list):
        kept = []
        for item in value:
            if name := _secret_entry(item):
                found.append(name)
            else:
                kept.append(without_credentials(item, found, key))
        return kept
    if isinstance(value, dict):
        clean = {}
        for name, item in value.items():
            if _holds_secret(name, item):
                found.append(name)
            else:
                about = str(value.get("name", name)) if name == "value" else name
                clean[name] = without_credentials(item, found, about)
        return clean
    if isinstance(value, str) and "@" in value and (bare := _USERINFO.sub("", value)) != value:
        found.append(f"the login in {key}")
        return bare
    return value


def _holds_secret(name: str, value: Any) -> bool:
    is_text_or_number = isinstance(value, str | int) and not isinstance(value, bool)
    if not is_text_or_number or value in ("", "true", "false"):
        return False
    return _is_secret_name(name) or (isinstance(value, str) and _assigns_secret(value))


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _REFERENCE.search(name)


def _assigns_secret(value: str) -> bool:
    """As in `--token=...`, or in a URL's query."""
    if "PRIVATE KEY-----" in value:
        return True
    return "\n" not in value and any(map(_is_secret_name, _ASSIGNMENT.findall(value)))


def _secret_entry(item: Any) -> str | None:
    if isinstance(item, str):
        if re.search(r"(?m)^kind: *Secret\b", item):
            return "a Secret"
        return "an argument" if _assigns_secret(item) else None
    if not isinstance(item, dict):
        return None
    if item.get("kind") == "Secret" and ("data" in item or "stringData" in item):
        return "a Secret"
    name = item.get("name")
    return name if isinstance(name, str) and _holds_secret(name, item.get("value")) else None
