"""Timers, and a command's peak memory."""

import os
import subprocess
import sys
import time


def seconds(work, repeats=1):
    """The best of `repeats` timings, and the result."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        timings.append(time.perf_counter() - start)
    return min(timings), result


def command(*arguments, cache):
    """Run `dietsense` in a new process with its own cache. Returns seconds and peak memory in GB (Linux)."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "dietsense.cli.main", *map(str, arguments), "--quiet"]
    environment = os.environ | {"DIETSENSE_CACHE": str(cache)}
    with subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{line} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
