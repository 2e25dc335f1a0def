"""Timers, and a command's peak memory."""

import os
import subprocess
import sys
import time

_TIMER = """
import sys, time
for line in sys.argv[1:]:
    start = time.perf_counter()
    exec(line)
    print(time.perf_counter() - start)
"""


def seconds(work, repeats=1):
    """The best of `repeats` timings, and the result."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        timings.append(time.perf_counter() - start)
    return min(timings), result


def command(*arguments, cache, release=None):
    """Run `dietsense` in a new process with its own cache. Returns seconds and peak memory in GB (Linux).

    `release` is a folder that holds another release.
    """
    start = time.perf_counter()
    line = [sys.executable, "-m", "dietsense.cli.main", *map(str, arguments), "--quiet"]
    with subprocess.Popen(
        line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **_setting(cache, release)
    ) as process:
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{line} failed: {said}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def statements(*lines, cache, release=None):
    """Run lines of Python in one new process. Returns the seconds of each."""
    output = subprocess.check_output([sys.executable, "-c", _TIMER, *lines], **_setting(cache, release))
    return [float(word) for word in output.split()]


def _setting(cache, release):
    environment = os.environ | {"DIETSENSE_CACHE": str(cache)}
    if release:
        environment["PYTHONPATH"] = str(release)
    return {"env": environment, "cwd": release}
