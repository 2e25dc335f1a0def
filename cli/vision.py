"""`dietsense vision`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dietsense.cli import options as o
from dietsense.cli.console import destination, finish, running
from dietsense.errors import UsageError

app = o.group("Recognise and outline food in photos, learning from photo-level labels alone.")

Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        callback=o.must_exist,
        help="FoodSeg103 (official or Parquet), a folder per class, or photos with a table.",
    ),
]
Targets = Annotated[
    list[str] | None,
    Option(
        "--target", metavar="NAME", help="A class, meat, bakery, or your own group: fruit=apple,banana. Repeatable."
    ),
]
Overlap = Annotated[float | None, Option(help="Paper preset: patch overlap when predicting. [default: 0.875]")]
HeatThreshold = Annotated[
    float | None, Option(help="Paper preset: where a heat map becomes a mask, from 0 to 1. [default: 0.3]")
]


@app.command()
def inspect(
    data: Data = Path(),
    targets: Targets = None,
    labels: o.Labels = None,
    skip_bad: o.SkipBad = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Count each target's positive, negative and excluded photos."""
    from dietsense import vision

    with running(quiet) as runtime:
        results = vision.inspect(data, targets or (), labels=labels, runtime=runtime)
    finish(results, None, as_json, skip_bad)


@app.command()
def train(
    data: Data = Path(),
    targets: Targets = None,
    labels: o.Labels = None,
    extend: Annotated[bool, Option("--extend", help="Teach a model these foods, and keep the rest of it.")] = False,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="The one to extend. [default: the bundled one]")
    ] = None,
    preset: Annotated[str, Option(help="dinov2; large, which has a slower network for names; or paper.")] = "dinov2",
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="A timm model, such as resnet18.a1_in1k, in place of the preset's.")
    ] = None,
    schedule: Annotated[str, Option(help="Paper preset: its full schedule, or a short one for CPUs.")] = "full",
    epochs: Annotated[int | None, Option(help="Epochs with the encoder frozen. [paper: 50; short: 30]")] = None,
    finetune_epochs: Annotated[
        int | None, Option(help="Paper preset: epochs of fine-tuning. [default: 80; short: 0]")
    ] = None,
    finetune_photos: Annotated[
        int | None, Option(help="Paper preset: photos per fine-tuning epoch. [default: all]")
    ] = None,
    patch: Annotated[int | None, Option(help="Paper preset: a patch's side in pixels. [default: 64]")] = None,
    bag: Annotated[int | None, Option(help="Paper preset: patches drawn per photo and step. [default: 50]")] = None,
    train_overlap: Annotated[
        float | None, Option(help="Paper preset: patch overlap when training. [default: 0.75]")
    ] = None,
    pool: Annotated[
        int | None, Option(help="Paper preset: patches per photo while frozen. [default: all; short: 256]")
    ] = None,
    overlap: Overlap = None,
    heat_threshold: HeatThreshold = None,
    context: Annotated[
        bool | None, Option(help="Paper preset: show each patch its surroundings. [default: no; short: yes]")
    ] = None,
    validation: Annotated[float | None, Option(help="The share of photos kept for validation.")] = None,
    seed: o.Seed = 0,
    out: Annotated[Path | None, Option(metavar="MODEL", help="[default: a new folder in results/]")] = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
    skip_bad: o.SkipBad = False,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Train a model on every class, or on the targets. After a kill, the same command goes on."""
    from dietsense import vision
    from dietsense.cluster import is_leader

    out = destination(out, force, "results/vision-model") if is_leader() else None
    recipe = vision.Recipe(
        preset,
        epochs=epochs,
        finetune_epochs=finetune_epochs,
        finetune_photos=finetune_photos,
        pool=pool,
        overlap=overlap,
        validation=validation,
        seed=seed,
        schedule=schedule,
        backbone=backbone,
        patch=patch,
        bag=bag,
        train_overlap=train_overlap,
        heat_threshold=heat_threshold,
        context=context,
    )
    if model and not extend:
        raise UsageError("--model applies only with --extend.")
    base = vision.VisionModel.load(model) if extend else None
    with running(quiet or not is_leader(), device, weights, scheduler, precision) as runtime:
        _, results = vision.train(
            data, targets or (), recipe, labels=labels, extend=base, out=out, force=force, runtime=runtime
        )
    if is_leader():
        finish(results, out, as_json, skip_bad)


@app.command()
def evaluate(
    data: Data = Path(),
    model: o.VisionModel = None,
    foods: o.Foods = None,
    menu: o.Menu = None,
    only: o.Only = False,
    targets: Targets = None,
    labels: o.Labels = None,
    overlap: Overlap = None,
    heat_threshold: HeatThreshold = None,
    seed: o.Seed = 0,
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
    """Score a model on the test split, leaving out any photo that it was trained on."""
    from dietsense import vision

    out = destination(out, force, "results/evaluate")
    loaded = vision.VisionModel.load(model, overlap=overlap, heat_threshold=heat_threshold)
    with running(quiet, device, weights, scheduler, precision) as runtime:
        loaded = loaded.with_foods(foods or (), menu, only=only, runtime=runtime)
        results = vision.evaluate(data, loaded, targets or (), labels=labels, seed=seed, runtime=runtime)
    finish(results, results.save(out, force=force), as_json, skip_bad)


@app.command()
def predict(
    paths: o.Paths = None,
    model: o.VisionModel = None,
    foods: o.Foods = None,
    menu: o.Menu = None,
    only: o.Only = False,
    overlap: Overlap = None,
    heat_threshold: HeatThreshold = None,
    heat_maps: Annotated[bool, Option("--heat-maps", help="Also save each food's heat map, as a grey image.")] = False,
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
    """Name and outline the foods in photos. A food's share is of the food area, not of weight."""
    from dietsense import vision

    out = destination(out, force, "results/predict")
    loaded = vision.VisionModel.load(model, overlap=overlap, heat_threshold=heat_threshold)
    with running(quiet, device, weights, scheduler, precision) as runtime:
        loaded = loaded.with_foods(foods or (), menu, only=only, runtime=runtime)
        results = vision.predict(paths or ".", out, loaded, heat_maps=heat_maps, force=force, runtime=runtime)
    finish(results, out, as_json, skip_bad)
