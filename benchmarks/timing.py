"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

TOOLS = Path(sys.executable).parent


def best_time(work, repeats=5):
    """The least of several runs, after one to warm up."""
    work()
    return min(once(work) for _ in range(repeats))


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*words):
    """A function that runs a program of this environment."""
    return lambda: subprocess.run([TOOLS / words[0], *map(str, words[1:])], check=True, capture_output=True)


def use_one_core():
    """Call it before a library starts its threads."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def show(work, figure, detail=""):
    print(f"| {work} | {figure} | {detail} |", flush=True)
