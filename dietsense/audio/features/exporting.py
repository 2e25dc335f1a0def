"""Write features in DeepSpectrum's CSV and ARFF layouts."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np

from dietsense.audio.corpus.labels import CORPUS_TABLES, read_labels
from dietsense.audio.design import Design
from dietsense.audio.features.features import Features, FeatureSet
from dietsense.audio.features.opening import open_features
from dietsense.audio.pooling import reduction_notes
from dietsense.errors import UsageError
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.storage.runs import result_file
from dietsense.tables.cells import is_missing, number
from dietsense.tables.columns import find_column
from dietsense.tables.layouts import PARTITION_COLUMNS
from dietsense.tables.writing import OutputTable, spreadsheet_text


def export(
    features: PathLike | Features,
    out: PathLike,
    design: Design | None = None,
    *,
    bags: bool = False,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Write a feature set to `out`, a .csv or .arff file, and return the counts of clips and rows.

    `features` is a set from `extract`, or its folder. The file has a row per frame (`name`, `timeStamp`, `neuron_0` …,
    labels) or, with `bags`, one pooled row per clip. `design` gives the label table, and for `bags` the pooling and the
    seed. `force` allows replacing the file. The `runtime` gives the device and shows progress.
    """
    out = Path(out)
    design = design or Design()
    if out.suffix.lower() not in (".csv", ".arff"):
        raise UsageError("--out must end in .csv or .arff.")
    if not bags and design.pooling != Design().pooling:
        raise UsageError("--pooling, --words and --assignments apply only with --bags.")
    (source,) = open_features(features, design)
    if not isinstance(source, FeatureSet):
        raise UsageError("Export takes features from `audio extract`.")
    clips = sorted(source.clips)
    tables = [CORPUS_TABLES.read(design.labels, clips)] if design.labels else source.label_tables()
    labels = read_labels(tables, clips)
    columns = {name: [labels.text(name, clip) for clip in clips] for name in labels.cells}
    if labels.test and not find_column(columns, *PARTITION_COLUMNS):
        columns["partition"] = ["test" if clip in labels.test else "train" for clip in clips]
    rows = 0
    with result_file(out, force) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        values, notes = _pooled(source, clips, labels.test, design, runtime) if bags else (source.bags(clips), [])
        step = None if bags else source.settings.step
        writer = _Writer(file, arff=out.suffix.lower() == ".arff", step=step, labels=columns)
        for index, bag in enumerate(runtime.track("Writing", values, len(clips))):
            if not index:
                writer.header(bag.shape[1])
            writer.clip(clips[index], index, bag)
            rows += len(bag)
    unmatched_rows = {name: cause for name, cause in labels.left_out.items() if name not in source.clips}
    if unlabelled := [clip for clip in clips if clip in labels.left_out]:
        notes.append(f"Written without labels ({len(unlabelled)}): {listing(unlabelled, 5)}.")
    summary = OutputTable(["file", "clips", "rows"], [[str(out), len(clips), rows]])
    return Results("Export", summary.records()[0], summary, notes=notes, left_out=unmatched_rows | source.failed)


def _pooled(
    source: FeatureSet, clips: list[str], test: set[str], design: Design, runtime: Runtime
) -> tuple[Iterable[np.ndarray], list[str]]:
    """Each clip's vector as a bag of one row, and what a reader should know of them."""
    (pooling,) = design.pooling.resolve([source.default_pooling])
    pooler = pooling.pooler(design.seed, str(runtime.torch_device()))
    pooler.fit(source.bags(clip for clip in clips if clip not in test))
    vectors = pooler.transform(source.bags(clips))
    notes = reduction_notes([pooling], [pooling.in_use(vectors)])
    if pooling.words:
        notes.append("The codebook saw all training speakers. For scores without that leak, use `audio loso`.")
    return vectors[:, None], notes


class _Writer:
    """`step` is the time between a clip's rows, or None for one row per clip."""

    def __init__(self, file: TextIO, arff: bool, step: float | None, labels: dict[str, list[str]]) -> None:
        self.file = file
        self.arff = arff
        self.step = step
        self.labels = labels
        self.numeric = {name for name, texts in labels.items() if _is_quantity(texts)}

    def header(self, width: int) -> None:
        """Write the names of the columns, for rows of `width` features."""
        if self.step:
            numeric_columns = ["timeStamp", *(f"neuron_{i}" for i in range(width))]
        else:
            numeric_columns = [f"bag_{i}" for i in range(width)]
        if not self.arff:
            self.file.write(",".join(["name", *numeric_columns, *map(self._text, self.labels)]) + "\n")
            return
        lines = ["@relation dietsense", "", "@attribute name string"]
        lines += [f"@attribute {name} numeric" for name in numeric_columns]
        lines += [f"@attribute {self._text(name)} {self._arff_type(name)}" for name in self.labels]
        lines += ["", "@data", ""]
        self.file.write("\n".join(lines))

    def _arff_type(self, column: str) -> str:
        if column in self.numeric:
            return "numeric"
        classes = ",".join(self._text(text) for text in sorted(set(self.labels[column])) if not is_missing(text))
        return f"{{{classes}}}" if classes else "string"

    def clip(self, name: str, index: int, bag: np.ndarray) -> None:
        """Write a row for each frame in the `bag` of the clip `name`, whose labels are at `index`."""
        start = self._text(name)
        end = "".join(f",{self._label(column, texts[index])}" for column, texts in self.labels.items())
        layout = ",%.9g" * bag.shape[1]  # nine digits give a float32 back exactly
        for frame, values in enumerate(bag):
            time = f",{frame * self.step:.8g}" if self.step else ""
            self.file.write(f"{start}{time}{layout % tuple(values.tolist())}{end}\n")

    def _label(self, column: str, text: str) -> str:
        if is_missing(text):
            return "?"
        return repr(number(text)) if column in self.numeric else self._text(text)

    def _text(self, text: str) -> str:
        if self.arff:
            return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
        cell = io.StringIO()
        csv.writer(cell, lineterminator="").writerow([spreadsheet_text(text)])
        return cell.getvalue()


def _is_quantity(texts: list[str]) -> bool:
    """Numbers with a fraction are; ids and numbered classes stay text."""
    given = [text for text in texts if not is_missing(text)]
    return all(number(text) is not None for text in given) and not all(text.isdigit() for text in given)
