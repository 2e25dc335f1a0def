"""The jobs on photos."""

from datetime import datetime, timedelta

from PIL import Image

from benchmarks.speed.bench import Row
from dietsense.demo.plates import write_foodseg
from dietsense.demo.study import save_with_time


def meals(bench):
    return sorted((bench.data / "phone-meals/photos").iterdir())


def write_large(photos, size, folder):
    """Enlarged, and grainy enough to have a camera's file size. Each is a meal of its own."""
    for number, photo in enumerate(photos):
        large = Image.open(photo).resize(size).effect_spread(3)
        save_with_time(large, folder / f"{number}.jpg", datetime(2026, 3, 2) + timedelta(hours=4 * number))
    return folder


def new_photos(bench):
    """0.2.0 runs one encoder, and the bundled model now runs two."""
    files, load = meals(bench), "model = vision.VisionModel.load()"
    warm_up = f"{load}; model.predict('{files[0]}')"
    one_by_one = f"for photo in {list(map(str, files[1:9]))}: model.predict(photo)"
    yield bench.call_row("A new photo, alone", warm_up, [one_by_one], 8)
    folders = [bench.copies(str(start), files[start : start + 24]) for start in (10, 40, 70)]
    lines = [f"vision.predict('{folder}', out / '{folder.name}')" for folder in folders[:2]]
    yield bench.call_row("A new photo, among 24", warm_up, lines, 24)
    yield bench.command_row("`vision predict`, 24 photos", [("vision", "predict", folders[2])])
    yield bench.command_row("`vision predict`, one photo", [("vision", "predict", file) for file in files[-3:]])


def paper(bench):
    """A model's training has no effect on its speed."""
    plates, model = write_foodseg(bench.folder / "plates", train=18, test=0), bench.folder / "model"
    briefly = ("--pool", 50, "--epochs", 1, "--finetune-epochs", 0)
    bench.run(bench.old, "vision", "train", plates, "--preset", "paper", "--target", "rice", *briefly, out=model)
    files, load = meals(bench), f"vision.VisionModel.load('{model}', overlap={{}}).predict('{{}}')".format
    warm_up = load(0.875, files[0])
    yield bench.call_row("The paper preset, a photo", warm_up, [load(0.875, files[1])])
    yield bench.command_row("The paper preset, one photo", [("vision", "predict", files[2], "--model", model)])


def cached_diary(bench):
    study = write_large(meals(bench)[:40], (4000, 3000), bench.folder / "study")
    yield bench.command_row("`diary`, 40 new photos of 12 megapixels", [("diary", study)])
    yield bench.command_row("`diary`, the same photos, cached", [("diary", study)])
    build = f"diary.build_diary('{study}')"
    yield bench.call_row("A cached photo of 12 megapixels in a diary", build, [build], 40)


def large_photos(bench):
    files = meals(bench)
    first, diary, predicted = (
        write_large(files[start : start + count], (8000, 6000), bench.folder / str(start))
        for start, count in ((100, 1), (101, 4), (105, 2))
    )
    build = "diary.build_diary('{}')".format
    yield bench.call_row("A new photo of 48 megapixels in a diary", build(first), [build(diary)], 4)
    predict = "vision.predict('{}', out / '{}')".format
    warm_up = predict(files[0], "first")
    yield bench.call_row("The same with its full-size mask and overlay", warm_up, [predict(predicted, "all")], 2)


def nutrition(bench):
    """0.2.0 has nothing to compare with."""
    source, model = bench.data / "weighed-dishes", bench.folder / "portions"
    dishes = bench.copies("dishes", [*sorted(source.glob("photos/*.jpg"))[::16], *source.glob("*.csv")])
    photos, count = bench.copies("photos", meals(bench)[:24]), len(list(dishes.glob("*.jpg")))
    taken = bench.run(None, "nutrition", "calibrate", dishes, "--skip-bad", out=model)
    yield Row(f"`nutrition calibrate`, {count} new photos", "Command", None, taken)
    yield Row("`nutrition predict`, 24 new photos", "Command", None, bench.run(None, "nutrition", "predict", photos))
    look_up = "nutrition.look_up('{}')".format
    taken = bench.call(None, f"from dietsense import nutrition; {look_up('rice')}", look_up("grilled salmon"))[1]
    yield Row("`nutrition.look_up`", "Python", None, taken)


JOBS = (new_photos, paper, cached_diary, large_photos, nutrition)
