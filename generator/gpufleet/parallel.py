"""Runs one function over many items on every core, with results in the items' order."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from gpufleet.findings import GpufleetError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")
# Called with the number of items done and the number in all.
Progress = Callable[[int, int], None]

# Below this many items for each, starting workers costs more than it saves.
_ITEMS_PER_WORKER = 16
_work: Callable[[Any], Any]


def cores() -> int:
    """The cores that this process may use, which in a container can be fewer than it sees."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def worker_count(items: int) -> int:
    """`GPUFLEET_JOBS` overrides the choice."""
    # A program that calls the Python API may have threads, whose locks a fork would copy.
    if not hasattr(os, "fork") or threading.active_count() > 1:
        return 1
    if wanted := os.environ.get("GPUFLEET_JOBS"):
        if not (wanted.isascii() and wanted.isdigit() and int(wanted[:9])):
            raise UsageError(f'GPUFLEET_JOBS is "{wanted}"', "Set it to 1 or more, or unset it.")
        return max(min(int(wanted[:9]), items), 1)
    return max(min(cores(), items // _ITEMS_PER_WORKER), 1)


def map_in_order(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress | None = None
) -> Iterator[Result]:
    workers = worker_count(len(items))
    results = map(work, items) if workers == 1 else _forked(work, items, workers)
    for done, result in enumerate(results, 1):
        if progress:
            progress(done, len(items))
        yield result


def _forked(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Workers inherit the modules, schema and parent files that the first item loads.
    yield work(items[0])
    gc.freeze()
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context, initializer=_start, initargs=(work, os.getpid()))
    chunk = max(min(len(items) // workers // 8, 16), 1)
    try:
        # Python loses a Ctrl-C that comes during a fork. Workers inherit the block and keep it,
        # so the parent alone answers.
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            results = pool.map(_run, items[1:], chunksize=chunk)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
        yield from results
    except BrokenProcessPool:
        fix = "If memory ran out, try again with GPUFLEET_JOBS=1."
        raise GpufleetError("a worker process was killed", fix) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any], parent: int) -> None:
    global _work
    _work = work
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A worker whose parent is killed would wait for work for ever, and keep the parent's lock."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _run(item: Any) -> Any:
    return _work(item)
