"""Results to standard output; progress and notices to standard error."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from dietsense.runtime import Runtime

if TYPE_CHECKING:
    from dietsense.reports.results import Results
    from dietsense.tables.writing import OutputTable

_MOST_ROWS = 120
_LOG_SECONDS = 15

#: The output folders that the running command holds.
claims = ExitStack()


def say(message: str) -> None:
    print(_printable(message), file=sys.stderr)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class _Lines:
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
            left = (now - self.started.get(stage, now)) / done * max(0, total - done)
            say(f"{stage}: {done}/{total}, {timedelta(seconds=round(left))} left")


@contextmanager
def running(
    quiet: bool, device: str = "cpu", weights: Path | None = None, scheduler: str | None = None, precision: str = "auto"
) -> Iterator[Runtime]:
    """A runtime that shows progress."""
    logger = logging.getLogger("dietsense")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    if quiet or not sys.stderr.isatty():
        yield Runtime(device, weights, scheduler, None if quiet else _Lines(), precision)
        return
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

        yield Runtime(device, weights, scheduler, report, precision)


def destination(out: Path | None, force: bool, default: str) -> Path:
    """The folder to write, checked and claimed before the work starts. The default never replaces anything."""
    from dietsense.storage.runs import claimed, new_folder

    return claims.enter_context(claimed(out, force) if out else new_folder(Path(default)))


def finish(results: "Results", out: Path | None, as_json: bool, skip_bad: bool = True, then: str = "") -> None:
    """Print the results and what to do `then`, and exit with 1 if files were unreadable."""
    from dietsense.reports.results import left_out_notes

    if as_json:
        print(json.dumps(results.record(), indent=1))
    else:
        print_grid(results.summary)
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


def print_grid(grid: "OutputTable") -> None:
    """Aligned columns that are never cut to the terminal's width."""
    from dietsense.reports.report import shown

    lines = [[_printable(shown(cell)) for cell in row] for row in (grid.columns, *grid.rows[:_MOST_ROWS])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    if len(grid.rows) > _MOST_ROWS:
        print(f"and {len(grid.rows) - _MOST_ROWS} more rows")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)
