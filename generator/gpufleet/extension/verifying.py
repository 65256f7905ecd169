"""What `verify` finds. A feature's `verifying` module exposes `verdicts(outcome, kubectl)`."""

from typing import Literal, NamedTuple, get_args

Status = Literal["failed", "in-doubt", "not-tested", "passed"]
# From the worst.
STATUSES: tuple[Status, ...] = get_args(Status)


class Verdict(NamedTuple):
    workload: str
    node: str
    status: Status
    # A word for programs. It and the next two are empty for a node that passed.
    cause: str
    detail: str
    fix: str
    # In GB/s, by the kind of test.
    bandwidth: dict[str, float]
