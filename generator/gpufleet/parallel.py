"""Runs one function over many items on every core, with results in the items' order."""

import gc
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, cycle, pairwise
from typing import Any, BinaryIO, NoReturn, TypeVar

from gpufleet.findings import GpufleetError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")
# Called with the number of items done and the number in all.
Progress = Callable[[int, int], None]

# Below this many items for each, starting workers costs more than it saves.
_ITEMS_PER_WORKER = 16
_LARGEST_BATCH = 32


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


def map_in_batches(
    work: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    progress: Progress | None = None,
) -> Iterator[Result]:
    """`work` gives a result for each of a few items. Fewer items come in smaller batches."""
    workers = worker_count(len(items))
    # The first goes alone, and the rest in as many batches for each worker.
    size = min(len(items) // (2 * workers) + 1, _LARGEST_BATCH)
    count = -(-(len(items) - 1) // (size * workers)) * workers
    ends = [0, 1, *(1 + (len(items) - 1) * (n + 1) // count for n in range(count))]
    batches = list(filter(None, (items[start:end] for start, end in pairwise(ends))))
    results = map(work, batches) if workers == 1 else _forked(work, batches, workers)
    for done, result in enumerate(chain.from_iterable(results), 1):
        if progress:
            progress(done, len(items))
        yield result


def _forked(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    """Each worker takes every nth item, and this process is the first of them.

    Importing a pool would cost as much as ten clusters.
    """
    # Workers inherit the modules, schema and parent files that the first item loads.
    yield work(items[0])
    gc.freeze()
    pipes: dict[int, BinaryIO] = {}
    try:
        # Python loses a Ctrl-C that comes during a fork. Workers inherit the block and keep it,
        # so the parent alone answers.
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            for first in range(2, workers + 1):
                reading, writing = _pipe()
                if not (pid := os.fork()):
                    _serve(work, items[first::workers], writing, [reading, *pipes.values()])
                writing.close()
                pipes[pid] = reading
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
        for item, pipe in zip(items[1:], cycle([None, *pipes.values()])):
            yield _receive(pipe) if pipe else work(item)
    finally:
        for pid, pipe in pipes.items():
            os.kill(pid, signal.SIGKILL)
            pipe.close()
        for pid in pipes:
            os.waitpid(pid, 0)


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    import fcntl

    reading, writing = os.pipe()
    # So that a worker need not wait while the parent waits for another.
    with suppress(AttributeError, OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1 << 20)
    return open(reading, "rb"), open(writing, "wb")


def _serve(
    work: Callable[[Item], object], items: Sequence[Item], pipe: BinaryIO, others: list[BinaryIO]
) -> NoReturn:
    """Only the parent keeps an end to read, so a worker that outlives it fails to write."""
    try:
        for other in others:
            other.close()
        for item in items:
            try:
                message = pickle.dumps((work(item), None))
            except Exception as error:
                import traceback

                error.add_note(traceback.format_exc())
                message = pickle.dumps((None, error))
            pipe.write(message)
            pipe.flush()
    finally:
        os._exit(0)


def _receive(pipe: BinaryIO) -> Any:
    try:
        result, error = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        fix = "If memory ran out, try again with GPUFLEET_JOBS=1."
        raise GpufleetError("a worker process was killed", fix) from None
    if error:
        raise error
    return result
