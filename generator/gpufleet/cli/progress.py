"""A progress bar for long runs, on a terminal only."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gpufleet.parallel import Progress

# A run that ends sooner does not pay for importing rich.
_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(label: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    bar: Any = None
    with ExitStack() as stack:

        def update(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - started > _QUIET_SECONDS:
                bar = stack.enter_context(_new_bar())
                bar.add_task(label, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, refresh=done % 10 == 0)

        yield update


def _new_bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn())
    console = Console(stderr=True)
    # No refresh thread: workers are forked while the bar shows.
    return progress.Progress(*columns, console=console, transient=True, auto_refresh=False)
