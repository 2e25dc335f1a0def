"""Tables that dietsense prints and writes. Text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dietsense.storage.files import atomic
from dietsense.tables.cells import FORMULA


@dataclass(frozen=True)
class OutputTable:
    """A table to print, write or put in a report."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def records(self) -> list[dict[str, Any]]:
        """One dict per row, as `pandas.DataFrame` takes them."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def spreadsheet_text(value: Any) -> Any:
    """A `value` as it goes into a CSV file. An apostrophe guards text that a spreadsheet would run as a formula."""
    if isinstance(value, str):
        is_number = re.fullmatch(r"-\d+([.,]\d+)?", value)
        return f"'{value}" if FORMULA.match(value) and not is_number else value
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.10g}" if isinstance(value, float) else value


def write_csv(path: Path, table: OutputTable) -> None:
    """Write `table` to `path` as UTF-8 CSV, whole or not at all.

    Only a file that needs it gets the byte-order mark by which Excel knows UTF-8.
    """
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(spreadsheet_text, row) for row in (table.columns, *table.rows))
    text = buffer.getvalue()
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))
