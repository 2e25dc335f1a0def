"""Episodes of eating in long recordings, as a table, label tracks and plots."""

from collections.abc import Iterable, Sequence

import numpy as np

from dietsense.audio.decoding import AUDIO, cut_short
from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.detection import EatingSearch, Finding, flaw_notes
from dietsense.audio.recordings.episodes import EATING, UNSURE, Episode
from dietsense.audio.recordings.truth import read_truth, score_episodes
from dietsense.errors import UsageError
from dietsense.reports.figures import ACCENT, drawing, png
from dietsense.reports.report import MOST_PLOTS, Picture, Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike, listing, safe_stems
from dietsense.tables.writing import OutputTable, spreadsheet_text

_PLOT_COLUMNS = 1200

Recordings = PathLike | Iterable[PathLike]


def timeline(
    model: AudioModel | Recordings | None = None,
    recordings: Recordings | None = None,
    *,
    background: Sequence[str] = (),
    truth: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Find episodes: `timeline(recordings)` with the bundled detector, or `timeline(model, recordings)`.

    `background` names classes that are not eating, besides `No_Food` and those that the model has stored.
    """
    if recordings is None and not isinstance(model, AudioModel):
        model, recordings = None, model
    if recordings is None or not isinstance(model, AudioModel | None):
        raise UsageError("A timeline takes recordings, or a loaded AudioModel and then recordings.")
    search = EatingSearch.using(model, background)
    inputs = find_files(recordings, AUDIO)
    files = inputs.paths
    true, left_out = read_truth(truth, list(files), search.background) if truth else ({}, {})
    notes = search.notes()
    if without := [name for name, episodes in true.items() if not episodes]:
        notes.append(f"Scored as holding no eating, as the truth lists none ({len(without)}): {listing(without)}.")
    (intake, findings), stems = search.run(files, runtime), safe_stems(list(files))
    found, totals, unknown, outputs, pictures = {}, [], list[str](), {}, list[Picture]()
    flawed: dict[str, str] = {}
    for name, finding in findings:
        found[name] = finding.episodes
        totals.append([name, *_totals(finding)])
        if cut := cut_short(finding.scan.seconds, finding.scan.stated_seconds):
            notes.append(f"{name} {cut}.")
        if finding.flaw:
            flawed[name] = finding.flaw
        unknown += [name] * finding.all_unknown
        track = (f"{e.start:.6f}\t{e.end:.6f}\t{spreadsheet_text(e.label)}\n" for e in found[name])
        outputs[f"{stems[name]}.labels.txt"] = "".join(track).encode()
        outputs[f"{stems[name]}.png"] = _plot(finding, true.get(name), model.classes if model else ())
        if len(pictures) < MOST_PLOTS:
            pictures.append(Picture(outputs[f"{stems[name]}.png"], name, wide=True))
    notes += flaw_notes(flawed)
    if unknown:
        notes.append(f"Unlike the model's training clips throughout ({len(unknown)}): {listing(unknown, 5)}.")
    whole = OutputTable(["file", "seconds", "eating_seconds", "eating_probability"], totals)
    rows = [[name, e.start, e.end, e.label, round(e.confidence, 4)] for name, own in found.items() for e in own]
    table = OutputTable(["file", "start", "end", "label", "confidence"], rows)
    scores = score_episodes(found, true) if truth else {}
    summary = OutputTable(["measure", "value"], [[name.replace("_", " "), value] for name, value in scores.items()])
    return Results(
        "Episodes of eating",
        {**scores, "episodes": table.records(), "recordings": whole.records(), "cannot_judge": flawed},
        summary if truth else table,
        settings={"model": search.fingerprint(), "background": search.background, "encoded": intake.encoded},
        engines=search.engines(intake.keys.values(), runtime),
        tables={"episodes.csv": table, "recordings.csv": whole},
        files=outputs,
        sections=[Section("Recordings", "Times are in seconds.", [whole, table] if truth else [whole], pictures)],
        notes=notes,
        left_out=inputs.left_out | left_out,
        failed=inputs.failed | intake.failed,
    )


def _totals(finding: Finding) -> list[float]:
    eating = sum(episode.end - episode.start for episode in finding.episodes)
    mean = float(finding.eating.mean(dtype=np.float64))
    return [round(finding.scan.seconds, 3), round(float(eating), 3), float(f"{mean:.4g}")]


def _plot(finding: Finding, truth: list[Episode] | None, classes: Sequence[str]) -> bytes:
    import matplotlib

    scan, spectrum = finding.scan, finding.scan.loudness.spectrum
    unit, per = ("hours", 3600) if scan.seconds > 7200 else ("minutes", 60) if scan.seconds > 300 else ("seconds", 1)
    steps = max(1, len(spectrum) // _PLOT_COLUMNS)
    starts = np.arange(0, len(spectrum), steps)
    levels = np.maximum.reduceat(spectrum, starts).T.astype(float)
    palette = matplotlib.colormaps["tab10"]
    colours = {EATING: ACCENT, UNSURE: "0.6"} | {name: palette(index % 10) for index, name in enumerate(classes)}
    with drawing(9, 3.6) as figure:
        bars, curve, axes = figure.subplots(3, sharex=True, height_ratios=[1, 1.3, 4])
        edges = np.append(starts * scan.step, scan.seconds) / per
        curve.stairs(finding.curve(steps), edges, fill=True, color=ACCENT)
        curve.set(ylim=(0, 1), yticks=[0, 1], ylabel="P(eating)")
        extent = (0, scan.seconds / per, 0, 1)
        axes.imshow(levels, origin="lower", aspect="auto", cmap="Greys", extent=extent, vmin=levels.max() - 70)
        axes.set(xlabel=unit, ylabel="Mel frequency", yticks=[])
        handles = {}
        for episode in finding.episodes:
            span = (episode.start / per, episode.end / per)
            handles[episode.label] = bars.axvspan(*span, 0.5 * (truth is not None), 1, color=colours[episode.label])
            axes.axvspan(*span, color=colours[episode.label], alpha=0.2, linewidth=0)
        for episode in truth or []:
            handles["(truth)"] = bars.axvspan(episode.start / per, episode.end / per, 0, 0.35, color="black")
        bars.set_axis_off()
        if handles:
            figure.legend(list(handles.values()), list(handles), loc="outside upper center", ncols=8, frameon=False)
        return png(figure)
