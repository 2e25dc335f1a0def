"""The jobs on photos."""

from dataclasses import replace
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


def photo_encoders(bench):
    photos = list(map(str, meals(bench)[:12]))
    warm_up = (
        "from PIL import Image; model = vision.VisionModel.load(); "
        "encoders = getattr(model, 'encoders', None) or model.method.encoders; "
        f"photos = [Image.open(path).convert('RGB') for path in {photos}]; "
        "[encoder.encode(photos[0], runtime) for encoder in encoders]"
    )
    line = "[encoder.encode(photo, runtime) for photo in photos for encoder in encoders]"
    yield bench.call_row("Both photo encoders, a photo", warm_up, [line] * 2, len(photos))


def new_photos(bench):
    files = meals(bench)
    folders = [bench.copies(str(start), files[start:end]) for start, end in ((0, 2), (10, 34), (40, 64), (70, 94))]
    warm_up, *lines = (f"vision.predict('{folder}', out / '{folder.name}', runtime=runtime)" for folder in folders[:3])
    yield bench.call_row("A new photo with its mask and overlay, among 24", warm_up, lines, 24)
    yield bench.command_row("`vision predict`, 24 photos", [("vision", "predict", folders[3])])


def one_photo(bench):
    """The old release takes the faster of its two settings."""
    settings = ((bench.old, "fp32"), (bench.old, "auto"), (None, "auto"))
    times = [
        min(bench.run(release, "vision", "predict", file, "--precision", precision) for file in meals(bench)[-4:])
        for release, precision in settings
    ]
    yield Row("`vision predict`, one photo", "Command", min(times[:2]), times[2], "0.5.0")


def paper(bench):
    """A model's training has no effect on its speed."""
    plates, model = write_foodseg(bench.folder / "plates", train=18, test=0), bench.folder / "model"
    briefly = ("--pool", 50, "--epochs", 1, "--finetune-epochs", 0, "--precision", "fp32")
    bench.run(bench.old, "vision", "train", plates, "--preset", "paper", "--target", "rice", *briefly, out=model)
    predict = f"vision.VisionModel.load('{model}').predict('{{}}', runtime=runtime)".format
    yield bench.call_row("The paper preset, a photo", predict(meals(bench)[0]), [predict(meals(bench)[1])])


def diaries(bench):
    bench.run(None, "vision", "predict", meals(bench)[-1])
    study = write_large(meals(bench)[:40], (4000, 3000), bench.folder / "study")
    yield bench.command_row("`diary`, 40 new photos of 12 megapixels", [("diary", study)])
    yield bench.command_row("`diary`, the same photos, cached", [("diary", study)] * 3)


def look_up(bench):
    names = ("grilled salmon", "apple pie", "semi skimmed milk", "brocoli", "chicken curry with rice", "lentil soup")
    line = "; ".join(f"nutrition.look_up('{name}')" for name in names)
    row = bench.call_row("`nutrition.look_up`, after the first call", "nutrition.look_up('rice')", [line], len(names))
    yield replace(row, against="0.5.0")


JOBS = (photo_encoders, new_photos, one_photo, paper, diaries, look_up)
