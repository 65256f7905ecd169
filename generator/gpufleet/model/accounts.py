"""The user and group names that may stand in a host's config files."""

import re
from collections.abc import Iterable

ACCOUNT_FORM = "up to 64 letters, digits and _ . @ -, with none of . @ - first, and not only digits"
# Tools take a name of digits for an id, and one that starts with a hyphen for an option.
_ACCOUNT = re.compile(r"(?![0-9]+\Z)[A-Za-z0-9_][-A-Za-z0-9_.@]{0,63}")


def is_account(name: str) -> bool:
    return _ACCOUNT.fullmatch(name) is not None


def accounts(names: Iterable[str]) -> list[str]:
    """Sorted, once each, and without the names that the rules refuse."""
    return sorted(set(filter(is_account, names)))
