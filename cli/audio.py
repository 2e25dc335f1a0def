"""`dietsense audio`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dietsense.cli import options as o
from dietsense.cli.console import destination, finish, running
from dietsense.errors import UsageError

app = o.group("Recognise eating from sound: extract features, score them, train and apply a model.")

NETS = (
    "vgg16; alexnet (the paper's best, and much lighter); whisper-tiny (the fastest), whisper-base or "
    "whisper-small; a timm image model; or hf:OWNER/NAME or hf:FOLDER for an audio model of transformers."
)
Features = Annotated[
    list[Path] | None,
    Argument(metavar="FEATURES...", help="Feature sets or tables; several are fused. [default: features]"),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A folder from `audio train`.")]
Layers = Annotated[
    list[str] | None, Option("--layer", help="fc6, fc7 or fc8; for hf:, a hidden state's number. Repeatable.")
]
Cmap = Annotated[str | None, Option(help="Any matplotlib colour map. [default: viridis]")]
Window = Annotated[float | None, Option(help="Seconds per plot. [default: 0.16]")]
Hop = Annotated[float | None, Option(help="Seconds between plots. [default: 0.08]")]
Bands = Annotated[int | None, Option(help="Mel bands. [default: 128]")]
Rate = Annotated[int | None, Option(help="Resample to this many Hz. [default: 16000]")]
Mel = Annotated[str | None, Option(help="htk (the paper) or slaney (DeepSpectrum). [default: htk]")]
Precision = Annotated[str, Option(help="auto for the fastest that agrees with fp32 here, or fp32, bf16, fp16 or int8.")]
Targets = Annotated[list[str] | None, Option("--target", metavar="COLUMN", help="The column to predict. Repeatable.")]
Group = Annotated[str | None, Option(metavar="COLUMN", help="The speakers' column. [default: subject_id or speaker]")]
Task = Annotated[str | None, Option(help="classification or regression. [default: from the values]")]
Pooling = Annotated[
    str | None, Option(help="random or kmeans codebook, or mean-std. [default: random; mean-std for Whisper, hf:]")
]
Words = Annotated[int | None, Option(help="Codebook size. [default: 11000; 500 for kmeans]")]
Assignments = Annotated[int | None, Option(help="Nearest words per frame. [default: 60; 10 for kmeans]")]
Normalize = Annotated[
    str | None, Option(metavar="speaker", help="Standardise within each speaker, the held-out one included.")
]
FixedC = Annotated[float | None, Option("--c", help="Fix the SVM's C. [default: chosen on inner folds]")]


@app.command()
def extract(
    paths: o.Paths = None,
    net: Annotated[str, Option(help=NETS)] = "vgg16",
    layers: Layers = None,
    cmap: Cmap = None,
    window: Window = None,
    hop: Hop = None,
    bands: Bands = None,
    rate: Rate = None,
    mel: Mel = None,
    precision: Precision = "auto",
    labels: o.Labels = None,
    out: Annotated[Path, Option(metavar="DIR", help="Each feature set gets a subfolder.")] = Path("features"),
    device: o.Device = "auto",
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
    skip_bad: o.SkipBad = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Encode clips into features (fc6 by default). A second run does only what is new."""
    from dietsense import audio

    chosen_layers: list[str | None] = [*layers] if layers else [None]
    settings_for = partial(audio.FeatureSettings, cmap=cmap, window=window, hop=hop, bands=bands, rate=rate, mel=mel)
    settings = [settings_for(net, layer, precision=precision) for layer in chosen_layers]
    with running(quiet, device, weights, scheduler) as runtime:
        extraction = audio.extract(paths or ".", settings, out=out, labels=labels, runtime=runtime)
    finish(extraction.results(), None, as_json, skip_bad)


@app.command()
def loso(
    features: Features = None,
    labels: o.Labels = None,
    targets: Targets = None,
    group: Group = None,
    task: Task = None,
    pooling: Pooling = None,
    words: Words = None,
    assignments: Assignments = None,
    fusion: Annotated[str, Option(help="Fuse the sets' features, or their decisions.")] = "features",
    normalize: Normalize = None,
    c: FixedC = None,
    seed: o.Seed = 0,
    out: o.Out = None,
    device: o.Device = "auto",
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Score features by leaving one speaker out: UAR for classes, CCC for a quantity."""
    from dietsense import audio

    out = destination(out, force, "results/loso")
    pool = audio.Pooling(pooling, words, assignments)
    design = audio.Design(
        labels, targets or (), group=group, task=task, pooling=pool, normalize=normalize, c=c, seed=seed
    )
    with running(quiet, device, scheduler=scheduler) as runtime:
        results = audio.loso(features or "features", design, fusion=fusion, runtime=runtime)
    finish(results, results.save(out, force=force), as_json)


@app.command()
def sweep(
    paths: o.Paths = None,
    nets: Annotated[
        list[str] | None, Option("--net", help="Repeatable. [default: alexnet, vgg16, whisper-base]")
    ] = None,
    layers: Layers = None,
    cmaps: Annotated[list[str] | None, Option("--cmap", help="Repeatable. [default: viridis, magma]")] = None,
    words: Annotated[list[int] | None, Option(help="Codebook sizes to compare. Repeatable.")] = None,
    assignments: Annotated[
        list[int] | None, Option(help="Nearest words per frame, crossed with the sizes. Repeatable.")
    ] = None,
    fuse: Annotated[
        list[str] | None, Option(metavar="A+B", help="Add a row that fuses these sets, or these layers. Repeatable.")
    ] = None,
    fusion: Annotated[
        str | None, Option(help="Fuse features or decisions. Without --fuse, of all layers. [default: features]")
    ] = None,
    test: Annotated[bool, Option("--test", help="Also score each target's best row on the test partition.")] = False,
    precision: Precision = "auto",
    features: Annotated[Path, Option(metavar="DIR", help="Where features and finished folds are kept.")] = Path(
        "features"
    ),
    labels: o.Labels = None,
    targets: Targets = None,
    group: Group = None,
    task: Task = None,
    pooling: Pooling = None,
    normalize: Normalize = None,
    seed: o.Seed = 0,
    out: o.Out = None,
    device: o.Device = "auto",
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
    skip_bad: o.SkipBad = False,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Compare networks, layers, colour maps and codebooks on a corpus, as in the paper's Table II."""
    from dietsense import audio

    out = destination(out, force, "results/sweep")
    grid = audio.Sweep(
        nets=nets or (),
        layers=layers or (),
        cmaps=cmaps or (),
        words=words or (),
        fusions=fuse or (),
        precision=precision,
        assignments=assignments or (),
        fusion=fusion,
        test=test,
    )
    pool = audio.Pooling(pooling)
    design = audio.Design(labels, targets or (), group=group, task=task, pooling=pool, normalize=normalize, seed=seed)
    with running(quiet, device, weights, scheduler) as runtime:
        results = audio.sweep(paths or ".", grid, design, features=features, runtime=runtime)
    finish(results, results.save(out, force=force), as_json, skip_bad)


@app.command()
def train(
    out: Annotated[Path, Option(metavar="MODEL", help="The model's folder.")],
    features: Features = None,
    labels: o.Labels = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    background: o.Background = None,
    group: Group = None,
    task: Task = None,
    pooling: Pooling = None,
    words: Words = None,
    assignments: Assignments = None,
    c: FixedC = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    weights: o.Weights = None,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Train and save a model, and score it on the test partition if that has labels."""
    from dietsense import audio

    out = destination(out, force, "results/audio-model")
    pool = audio.Pooling(pooling, words, assignments)
    design = audio.Design(labels, target or (), group=group, task=task, pooling=pool, c=c, seed=seed)
    with running(quiet, device, weights) as runtime:
        _, results = audio.train(
            features or "features", design, background=background or (), out=out, force=force, runtime=runtime
        )
    finish(results, out, as_json)


@app.command()
def predict(
    model: Model,
    paths: o.Paths = None,
    labels: o.Labels = None,
    out: o.Out = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
    skip_bad: o.SkipBad = False,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Predict clips, with calibrated probabilities and a file in the challenge's format.

    A model that was trained on a feature table takes such a table as PATH.
    """
    from dietsense import audio

    out = destination(out, force, "results/audio-predict")
    with running(quiet, device, weights, scheduler, precision) as runtime:
        results = audio.predict(audio.AudioModel.load(model), paths or ".", labels=labels, runtime=runtime)
    finish(results, results.save(out, force=force), as_json, skip_bad)


@app.command()
def timeline(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="[MODEL] RECORDING...",
            help="Files or folders. The first may be a model from `audio train`, in place of the bundled detector.",
        ),
    ],
    background: o.Background = None,
    truth: Annotated[
        Path | None, Option(metavar="TABLE", help="True episodes to score against: file, start, end.")
    ] = None,
    out: o.Out = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
    skip_bad: o.SkipBad = False,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Find the episodes of eating in long recordings."""
    from dietsense import audio

    out = destination(out, force, "results/timeline")
    first, *others = paths
    is_model = any(first.name == name or (first / name).is_file() for name in ("model.json", "model.safetensors"))
    if is_model and not others:
        raise UsageError(f"{first} is a model. Name the recordings after it.")
    model = audio.AudioModel.load(first) if is_model else None
    recordings = others if is_model else paths
    with running(quiet, device, weights, scheduler, precision) as runtime:
        results = audio.timeline(model, recordings, background=background or (), truth=truth, runtime=runtime)
    finish(results, results.save(out, force=force), as_json, skip_bad)


@app.command()
def plot(
    paths: o.Paths = None,
    cmap: Cmap = None,
    window: Window = None,
    hop: Hop = None,
    bands: Bands = None,
    rate: Rate = None,
    mel: Mel = None,
    out: o.Out = None,
    skip_bad: o.SkipBad = False,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Write the images that the network sees, and a labelled spectrogram of each clip."""
    from dietsense import audio

    out = destination(out, force, "results/plots")
    settings = audio.FeatureSettings(cmap=cmap, window=window, hop=hop, bands=bands, rate=rate, mel=mel)
    with running(quiet) as runtime:
        results = audio.plot(paths or ".", out, settings, force=force, runtime=runtime)
    finish(results, out, as_json, skip_bad)


@app.command()
def export(
    features: Annotated[Path, Argument(metavar="FEATURES", help="One feature set.")] = Path("features"),
    out: Annotated[Path, Option(metavar="FILE", help="A .csv or .arff file.")] = Path("features.csv"),
    bags: Annotated[bool, Option("--bags", help="One pooled row per clip, in place of frames.")] = False,
    labels: o.Labels = None,
    pooling: Pooling = None,
    words: Words = None,
    assignments: Assignments = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Write frames or bags as DeepSpectrum's CSV or ARFF."""
    from dietsense import audio

    design = audio.Design(labels, pooling=audio.Pooling(pooling, words, assignments), seed=seed)
    with running(quiet) as runtime:
        results = audio.export(features, out, design, bags=bags, force=force, runtime=runtime)
    finish(results, None, as_json)
