"""`dietsense diary`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dietsense.cli import options as o
from dietsense.cli.console import destination, finish, running


def diary(
    study: Annotated[
        Path, Argument(metavar="STUDY", callback=o.must_exist, help="A folder with one subfolder per participant.")
    ],
    audio_model: Annotated[Path | None, Option(metavar="MODEL", help="From `audio train`; recordings need it.")] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="For photos. [default: the bundled one]")
    ] = None,
    foods: o.Foods = None,
    menu: o.Menu = None,
    only: o.Only = False,
    background: o.Background = None,
    times: Annotated[
        Path | None, Option(metavar="TABLE", help="Times, clock offsets and zones. [default: STUDY/times.csv]")
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Where the study ran, such as Europe/Berlin.")] = None,
    gap: Annotated[float, Option(metavar="MINUTES", help="The longest pause within one meal.")] = 15,
    no_photos: Annotated[bool, Option("--no-photos", help="Leave the pictures out of the report.")] = False,
    out: o.Out = None,
    device: o.Device = "auto",
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
    skip_bad: o.SkipBad = False,
    force: o.Force = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Turn each participant's photos and recordings into a food diary."""
    from dietsense.audio import AudioModel
    from dietsense.diary import DiarySettings, build_diary
    from dietsense.vision import VisionModel

    out = destination(out, force, "results/diary")
    settings = DiarySettings(times, timezone, gap, background or (), photos=not no_photos)
    ears, eyes = AudioModel.load(audio_model) if audio_model else None, VisionModel.load(model)
    with running(quiet, device, weights, scheduler) as runtime:
        eyes = eyes.with_foods(foods or (), menu, only=only, runtime=runtime)
        results = build_diary(study, settings, audio_model=ears, vision_model=eyes, runtime=runtime)
    finish(results, results.save(out, force=force), as_json, skip_bad)
