"""Time one piece of work, and watch its memory, in a process of its own."""

import subprocess
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from typing import Any, NamedTuple

import psutil
import torch
from joblib.externals.loky import get_reusable_executor

REPEATS, PATIENCE = 7, 3.0  # the best of so many runs, but no new run after so many seconds


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # resident at the peak, above what the libraries and the inputs hold


@contextmanager
def watching(resident: Callable[[], int], interval: float) -> Iterator[list[int]]:
    """A list that grows by one reading of `resident` in each interval."""
    readings, stop = [resident()], threading.Event()

    def watch() -> None:
        while not stop.wait(interval):
            with suppress(psutil.NoSuchProcess):
                readings.append(resident())

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield readings
    finally:
        stop.set()
        thread.join()


def _run(work: Callable[..., Any], arguments: tuple, once: bool) -> tuple[Cost, Any]:
    torch.optim.Adam([torch.zeros(1)]).step()  # the first optimiser imports for a second
    process = psutil.Process()
    with watching(lambda: process.memory_info().rss, 0.005) as memory:
        start = time.perf_counter()
        result = work(*arguments)
        times = [time.perf_counter() - start]
    while not once and len(times) < REPEATS and sum(times) < PATIENCE:  # with no watcher beside it
        times.append(timeit.timeit(lambda: work(*arguments), number=1))
    get_reusable_executor().shutdown()  # or this process waits minutes for hyppo's idle workers
    return Cost(min(times), (max(memory) - memory[0]) / 1e6), result


def measure(work: Callable[..., Any], *arguments: Any, once: bool = False) -> tuple[Cost, Any]:
    """The cost of `work(*arguments)`, and its result."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_run, work, arguments, once).result()


def measure_command(*command: str) -> Cost:
    """The cost of a command, which must succeed, with all the processes that it starts."""
    start, process = time.perf_counter(), psutil.Popen(command)

    def resident() -> int:
        return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])

    with watching(resident, 0.25) as memory:
        if status := process.wait():
            raise subprocess.CalledProcessError(status, command)
        seconds = time.perf_counter() - start
    return Cost(seconds, max(memory) / 1e6)
