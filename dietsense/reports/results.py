"""What a command found, and the files that it becomes."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import dietsense
from dietsense.reports.report import Section, render
from dietsense.storage.engines import Engines
from dietsense.storage.files import PathLike, listing, write_json
from dietsense.storage.models import SavedModel
from dietsense.storage.runs import provenance, run_folder
from dietsense.tables.writing import OutputTable, write_csv


@dataclass
class Results:
    """A run's outcome.

    `metrics` is what `metrics.json` holds and `summary` what the command prints. `tables` become CSV
    files and `files` are written as they are. `notes` are what a reader must know beside the scores.
    `left_out` gives the cause for each input that was not used; `failed` is its part that was unreadable.
    `engines` says what ran each network.
    """

    title: str
    metrics: dict[str, Any]
    summary: OutputTable
    settings: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, OutputTable] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    engines: Engines = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.left_out = self.left_out | self.failed
        self.notes = list(dict.fromkeys([*self.notes, *left_out_notes(self.left_out)]))
        self.metrics = plain(self.metrics)

    def record(self) -> dict[str, Any]:
        """The metrics with their notes."""
        return {**self.metrics, "notes": self.notes}

    def save(self, out: PathLike, *, force: bool = False, model: SavedModel | None = None) -> Path:
        """Write the run's folder `out`, whole or not at all, and return its path.

        With `force`, it replaces an earlier run's results. A `model` that the run made is saved with them.
        """
        with run_folder(out, force) as folder:
            if model:
                model.write(folder)
            self.write(folder)
        return Path(out)

    def write(self, folder: Path) -> None:
        """Write the metrics, settings, tables, files and report in a `folder` that the caller has claimed."""
        write_json(folder / "metrics.json", self.record())
        run = {**self.settings, "engines": self.engines, "left_out": self.left_out, **provenance()}
        write_json(folder / "run.json", plain(run))
        for name, table in self.tables.items():
            write_csv(folder / name, OutputTable(table.columns, plain(table.rows)))
        for name, data in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        self.render(folder / "report.html", self.template())

    def render(self, path: Path, template: str, **content: object) -> None:
        """Fill a `template` with these results and any further `content`, and write the page to `path`."""
        render(path, template, results=self, version=dietsense.__version__, **content)

    def template(self) -> str:
        """The template of `report.html`, by its path inside the package."""
        return "reports/report.html"


def left_out_notes(left_out: dict[str, str]) -> list[str]:
    """One sentence for each cause in `left_out`, which maps names to causes. It has a count and the first names."""
    by_cause = defaultdict(list)
    for name, cause in left_out.items():
        by_cause[cause].append(name)
    return [f"Left out ({len(names)}): {listing(names, 5)}; cause: {cause}." for cause, names in by_cause.items()]


def plain(value: Any) -> Any:
    """`value` in the types that strict JSON has. NaN becomes None, and a path its name, as results get shared."""
    if value is None or type(value) in (str, int, bool):  # most cells
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None
    if isinstance(value, Path):
        return value.name
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(element) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [plain(element) for element in value]
    return value
