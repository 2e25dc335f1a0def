"""Results to standard output; progress and notices to standard error."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from dietsense.runtime import Progress, Runtime

if TYPE_CHECKING:
    from dietsense.reports.results import Results
    from dietsense.tables.writing import OutputTable

_MOST_ROWS = 120
_LOG_SECONDS = 15

#: The output folders that the running command holds.
claims = ExitStack()


def say(message: str) -> None:
    """Print a `message` to standard error, without the control characters that a file's name may hold."""
    print(_printable(message), file=sys.stderr)


class _NoticeHandler(logging.Handler):
    """Prints the library's log messages as they are."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class _ProgressLines:
    """Progress for a log file: a line now and then."""

    def __init__(self) -> None:
        self.started: dict[str, float] = {}
        self.last = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if not done:
            self.started[stage] = now
        elif now - self.last >= _LOG_SECONDS:
            self.last = now
            seconds_per_step = (now - self.started.get(stage, now)) / done
            seconds_left = seconds_per_step * max(0, total - done)
            say(f"{stage}: {done}/{total}, {timedelta(seconds=round(seconds_left))} left")


@contextmanager
def running(
    quiet: bool, device: str = "cpu", weights: Path | None = None, scheduler: str | None = None, precision: str = "auto"
) -> Iterator[Runtime]:
    """Yield a runtime with this `device`, `weights`, `scheduler` and `precision`. Unless `quiet`, it shows progress."""
    logger = logging.getLogger("dietsense")
    logger.handlers = [_NoticeHandler()]
    logger.propagate = False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    runtime = Runtime(device=device, weights=weights, scheduler=scheduler, precision=precision)
    if quiet:
        yield runtime
    elif not sys.stderr.isatty():
        yield replace(runtime, progress=_ProgressLines())
    else:
        with _progress_bars() as report:
            yield replace(runtime, progress=report)


@contextmanager
def _progress_bars() -> Iterator[Progress]:
    """Progress for a terminal: a bar for each stage that is under way."""
    from rich import progress
    from rich.console import Console

    text = progress.TextColumn("{task.description}", markup=False)
    columns = (text, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, speed_estimate_period=600) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if not done:
                tasks[stage] = bars.add_task(_printable(stage), total=total)
            bars.update(tasks[stage], completed=done, visible=done < total)

        yield report


def destination(out: Path | None, force: bool, default: str) -> Path:
    """The folder to write, checked and claimed before the work starts.

    That is `out`, whose earlier results only `force` replaces. Without it, it is a new folder named after `default`.
    """
    from dietsense.storage.runs import claimed, new_folder

    return claims.enter_context(claimed(out, force) if out else new_folder(Path(default)))


def finish(results: "Results", out: Path | None, as_json: bool, skip_bad: bool = True, then: str = "") -> None:
    """Print the `results`, as a table or `as_json`, then where their report is in `out`, and what to do `then`.

    Unless `skip_bad`, it exits with 1 if files were unreadable.
    """
    from dietsense.reports.results import left_out_notes

    if as_json:
        print(json.dumps(results.record(), indent=1))
    else:
        print_table(results.summary)
    errors = {} if skip_bad else results.failed
    said_as_errors = set(left_out_notes(errors))
    for note in results.notes:
        if note not in said_as_errors:
            say(f"Note: {note}")
    if out:
        say(f"Report: {out / 'report.html'}")
    if then:
        say(then)
    if errors:
        for name, cause in errors.items():
            say(f"Error: {name} {cause}.")
        say("The other files are done and saved. With --skip-bad, such a run exits with 0.")
        raise typer.Exit(1)


def print_table(table: "OutputTable") -> None:
    """Print a `table` in aligned columns that are never cut to the terminal's width."""
    from dietsense.reports.report import shown

    lines = [[_printable(shown(cell)) for cell in row] for row in (table.columns, *table.rows[:_MOST_ROWS])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    if len(table.rows) > _MOST_ROWS:
        print(f"and {len(table.rows) - _MOST_ROWS} more rows")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)
