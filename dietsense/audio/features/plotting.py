"""Pictures of a clip: the plots that the network sees, and a labelled spectrogram for people."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

import librosa
import numpy as np
from PIL import Image

from dietsense.audio.decoding import AUDIO, load_clip
from dietsense.audio.encoders.settings import RANGE_DB, FeatureSettings
from dietsense.errors import BadFileError
from dietsense.reports.figures import drawing, png
from dietsense.reports.report import MOST_PLOTS, Picture, Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike, safe_stems
from dietsense.storage.runs import run_folder
from dietsense.tables.writing import OutputTable

if TYPE_CHECKING:
    from dietsense.audio.encoders.spectrogram import Plotter

_MOST_COLUMNS = 4000


def plot(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    settings: FeatureSettings | None = None,
    *,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Draw the clips at `paths` into the folder `out`, and return the count of each clip's windows.

    It writes `<clip>/spectrogram.png`, and one 224 × 224 `<clip>/window-00000.png` per window. `settings` gives the
    plots' options, which are the paper's by default. `force` allows replacing an earlier run. The `runtime` shows
    progress.
    """
    settings = settings or FeatureSettings()
    inputs = find_files(paths, AUDIO)
    from dietsense.audio.encoders.spectrogram import Plotter

    plotter = Plotter(settings)
    files = inputs.paths
    failed = inputs.failed
    rows = []
    pictures: list[Picture] = []
    with run_folder(out, force) as folder:
        for name, stem in runtime.track("Plotting", safe_stems(list(files)).items(), len(files)):
            try:
                samples = load_clip(files[name], plotter.rate)
            except BadFileError as error:
                failed[name] = str(error)
                continue
            (folder / stem).mkdir()
            windows = plotter.windows(samples)
            for index, window in enumerate(windows):
                Image.fromarray(plotter.images(window[None])[0]).save(folder / stem / f"window-{index:05}.png")
            picture = _labelled(samples, plotter, str(settings.cmap), name)
            (folder / stem / "spectrogram.png").write_bytes(picture)
            if len(pictures) < MOST_PLOTS:
                pictures.append(Picture(picture, name, wide=True))
            rows.append([name, len(windows), stem])
        summary = OutputTable(["file", "windows", "folder"], rows)
        sections = [Section("Spectrograms", pictures=pictures)]
        results = Results(
            "Mel plots",
            {"clips": summary.records()},
            summary,
            settings=asdict(settings),
            sections=sections,
            left_out=inputs.left_out,
            failed=failed,
        )
        results.write(folder)
    return results


def _labelled(samples: np.ndarray, plotter: "Plotter", cmap: str, title: str) -> bytes:
    hop = max(plotter.slice_size // 4, len(samples) // _MOST_COLUMNS)
    padded = np.pad(samples, (0, max(0, plotter.fft - len(samples))))
    power = np.abs(librosa.stft(padded, n_fft=plotter.fft, win_length=plotter.slice_size, hop_length=hop)) ** 2
    level = librosa.power_to_db(plotter.filters @ power, ref=np.max, top_db=RANGE_DB)
    with drawing(8, 3.2) as figure:
        axes = figure.subplots()
        mesh = librosa.display.specshow(
            level, sr=plotter.rate, hop_length=hop, x_axis="s", y_axis="mel", htk=plotter.htk, cmap=cmap, ax=axes
        )
        axes.set(title=title, xlabel="time (s)", ylabel="frequency (Hz)")
        figure.colorbar(mesh, label="dB below the peak")
        return png(figure)
