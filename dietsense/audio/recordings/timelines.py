"""Episodes of eating in long recordings, as a table, label tracks and plots."""

from collections.abc import Iterable, Sequence

import numpy as np

from dietsense.audio.decoding import AUDIO, cut_short
from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.episodes import UNSURE, Episode, background_classes, background_notes, find_episodes
from dietsense.audio.recordings.scanning import Scan, scan_recordings
from dietsense.audio.recordings.truth import read_truth, score_episodes
from dietsense.reports.figures import drawing, png
from dietsense.reports.report import MOST_PLOTS, Picture, Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing, safe_stems
from dietsense.storage.finding import find_files
from dietsense.tables.writing import Grid, spreadsheet_text

_PLOT_COLUMNS = 1200


def timeline(
    model: AudioModel,
    recordings: PathLike | Iterable[PathLike],
    *,
    background: Sequence[str] = (),
    truth: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Find episodes. `background` names the classes that are not eating, besides `No_Food`."""
    background = background_classes(model.classes, background)
    inputs = find_files(recordings, AUDIO)
    files = inputs.paths
    true, left_out = read_truth(truth, list(files), background) if truth else ({}, {})
    notes = background_notes(background)
    if without := [name for name, episodes in true.items() if not episodes]:
        notes.append(f"Scored as holding no eating, as the truth lists none ({len(without)}): {listing(without)}.")
    scans, stems = scan_recordings(model, files, runtime), safe_stems(list(files))
    found, outputs, pictures = {}, {}, list[Picture]()
    for name, scan in scans:
        found[name] = find_episodes(scan, model.classes, background)
        if cut := cut_short(scan.seconds, scan.stated_seconds):
            notes.append(f"{name} {cut}.")
        track = (f"{e.start:.6f}\t{e.end:.6f}\t{spreadsheet_text(e.label)}\n" for e in found[name])
        outputs[f"{stems[name]}.labels.txt"] = "".join(track).encode()
        outputs[f"{stems[name]}.png"] = _plot(scan, found[name], true.get(name), model.classes)
        if len(pictures) < MOST_PLOTS:
            pictures.append(Picture(outputs[f"{stems[name]}.png"], name, wide=True))
    rows = [[name, e.start, e.end, e.label, round(e.confidence, 4)] for name, own in found.items() for e in own]
    table = Grid(["file", "start", "end", "label", "confidence"], rows)
    scores = score_episodes(found, true) if truth else {}
    summary = Grid(["measure", "value"], [[name.replace("_", " "), value] for name, value in scores.items()])
    return Results(
        "Episodes of eating",
        {**scores, "episodes": table.records()},
        summary if truth else table,
        settings={"model": model.fingerprint(), "background": background, "encoded": scans.recordings.encoded},
        tables={"episodes.csv": table},
        files=outputs,
        sections=[Section("Recordings", "Times are in seconds.", [table] if truth else [], pictures)],
        notes=notes,
        left_out=inputs.left_out | left_out,
        failed=inputs.failed | scans.recordings.failed,
    )


def _plot(scan: Scan, episodes: list[Episode], truth: list[Episode] | None, classes: Sequence[str]) -> bytes:
    import matplotlib

    unit, per = ("hours", 3600) if scan.seconds > 7200 else ("minutes", 60) if scan.seconds > 300 else ("seconds", 1)
    starts = np.arange(0, len(scan.spectrum), max(1, len(scan.spectrum) // _PLOT_COLUMNS))
    levels = np.maximum.reduceat(scan.spectrum, starts).T.astype(float)
    palette = matplotlib.colormaps["tab10"]
    colours = {name: palette(index % 10) for index, name in enumerate(classes)} | {UNSURE: (0.6, 0.6, 0.6, 1.0)}
    with drawing(9, 3) as figure:
        bars, axes = figure.subplots(2, sharex=True, height_ratios=[1, 4])
        extent = (0, scan.seconds / per, 0, 1)
        axes.imshow(levels, origin="lower", aspect="auto", cmap="Greys", extent=extent, vmin=levels.max() - 70)
        axes.set(xlabel=unit, ylabel="Mel frequency", yticks=[])
        handles = {}
        for episode in episodes:
            span = (episode.start / per, episode.end / per)
            handles[episode.label] = bars.axvspan(*span, 0.5 * (truth is not None), 1, color=colours[episode.label])
            axes.axvspan(*span, color=colours[episode.label], alpha=0.2, linewidth=0)
        for episode in truth or []:
            handles["(truth)"] = bars.axvspan(episode.start / per, episode.end / per, 0, 0.35, color="black")
        bars.set_axis_off()
        if handles:
            figure.legend(list(handles.values()), list(handles), loc="outside upper center", ncols=8, frameon=False)
        return png(figure)
