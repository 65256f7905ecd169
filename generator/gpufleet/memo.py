"""Most of a fleet's data comes many times, and JSON is far quicker to write than it is to walk."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import msgspec

F = TypeVar("F", bound=Callable[..., Any])
_MOST_BYTES = 1 << 19
_encode = msgspec.json.Encoder().encode


def remembered(work: F) -> F:
    """For a function of plain data alone, whose results nobody changes.

    What was not asked for while two generations filled up is forgotten.
    """
    young: dict[bytes, Any] = {}
    old: dict[bytes, Any] = {}
    size = 0

    @wraps(work)
    def recall(*arguments: Any) -> Any:
        nonlocal young, old, size
        try:
            key = _encode(arguments)
        except (UnicodeError, TypeError):
            return work(*arguments)
        if (result := young.get(key)) is None:
            if (result := old.get(key)) is None:
                result = work(*arguments)
            young[key] = result
            if (size := size + len(key)) > _MOST_BYTES:
                young, old, size = {}, young, 0
        return result

    return cast(F, recall)
