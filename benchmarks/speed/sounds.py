"""The jobs on sound."""

import csv
import shutil
import zlib

import numpy as np
import soundfile

from benchmarks import plain
from benchmarks.measuring import seconds
from benchmarks.speed.bench import Row
from benchmarks.splicing import splice, split_clips
from dietsense.audio.decoding import load_clip
from dietsense.networks.weights import fetch

GROUPS = 20


def deep_spectrum(bench, net, weights, count):
    """The plain way is timed on a part of the windows, before and after, and is spared its start-up."""
    files = sorted((bench.data / "everyday-sounds").glob("*/*.ogg"))[5 :: 690 // count][:count]
    windows = [window for file in files for window in plain.windows(load_clip(file, 16000))]
    model, some = plain.network(net, weights), windows[:: len(windows) // 48][:48]

    def plainly():
        return seconds(lambda: plain.features(model, [plain.plot(window) for window in some]))[0] / len(some)

    clips, before = bench.copies("clips", files), plainly()
    extract = f"audio.extract('{{}}', audio.FeatureSettings('{net}'), out=out / '{{}}', runtime=runtime)"
    start = f"runtime = Runtime(weights=Path('{weights}'))"
    now = bench.call(
        None, start, extract.format(bench.copies("first", files[:2]), "first"), extract.format(clips, "all")
    )[-1]
    whole = bench.run(None, "audio", "extract", clips, "--net", net, "--weights", weights)
    before = min(before, plainly())
    yield Row(f"`{net}` extraction, a window", "Python", before, now / len(windows), "Plain")
    yield Row(f"`{net}` extraction, {count} clips", "Command", before * len(windows), whole, "Plain")


def vgg16(bench):
    return deep_spectrum(bench, "vgg16", fetch("vgg16", None).path, 10)


def alexnet(bench):
    return deep_spectrum(bench, "alexnet", plain.seeded_alexnet(bench.folder / "alexnet.pth"), 60)


def whisper(bench):
    extract = "audio.extract('{}', audio.FeatureSettings('whisper-base', precision=precision), out=out / '{}')".format
    first = extract(bench.copies("first", sorted(bench.data.glob("eating-sounds/*/*.*"))[:2]), "first")
    yield bench.call_row("`whisper-base` extraction, 339 clips of 3 s", first, [extract(bench.data / "emodb4", "all")])
    words = ("audio", "extract", bench.data / "kitchen-sounds", "--net", "whisper-base")
    yield bench.command_row("`whisper-base` extraction, 326 clips of 5 s", [words])


def wav2vec2(bench):
    """Against a loop over transformers' own model, on every fourth clip. Both run in fp32, without start-up."""
    net = "facebook/wav2vec2-base-960h"
    files = sorted((bench.data / "emodb4/audio").iterdir())
    first, clips = bench.copies("first", files[1:3]), bench.copies("clips", files[::4])
    load = f"from benchmarks.plain import transformers_loop; loop = transformers_loop('{net}'); loop('{first}')"
    before = bench.call(None, load, f"loop('{clips}')")[-1]
    extract = f"audio.extract('{{}}', 'hf:{net}', out=out / '{{}}')".format
    now = bench.call(None, extract(first, "first"), extract(clips, "all"))[-1]
    yield Row(f"`hf:{net}` extraction, {len(files[::4])} clips", "Python", before, now, "Plain")


def one_clip(bench):
    """Each release has models of its own. The old one takes the faster of its two settings."""
    speech = sorted((bench.data / "emodb4/audio").iterdir())
    corpus, table = bench.copies("corpus", speech[:6]), bench.data / "emodb4/labels.csv"
    for net in ("vgg16", "whisper-base"):
        times = []
        for release, precision in ((bench.old, "fp32"), (bench.old, "auto"), (None, "auto")):
            model = bench.folder / f"{net}-{len(times)}"
            options = ("--net", net, "--labels", table, "--precision", precision)
            bench.run(release, "audio", "extract", corpus, *options, out=f"{model}-features")
            bench.run(release, "audio", "train", f"{model}-features", "--target", "emotion", out=model)
            times.append(np.mean([bench.run(release, "audio", "predict", model, clip) for clip in speech[6:9]]))
            shutil.rmtree(bench.folder / "old-cache/clips", ignore_errors=True)
        yield Row(f"`audio predict`, one clip, `{net}`", "Command", min(times[:2]), times[2], "0.5.0")


def detector(bench):
    """On speech and eating. Silence would cost nothing. The old release's detector always runs in fp32."""
    clips = split_clips(bench.data / "eating-sounds", bench.data / "emodb4/audio", bench.folder / "unused")
    short, long = bench.folder / "short.flac", bench.folder / "long.flac"
    splice(short, clips, 1, seed=1, between=("No_Food",))
    splice(long, clips, 60, seed=0, between=("No_Food",))
    load = "from dietsense.audio.recordings.detector import Detector; detector = Detector.load()"
    warm_up, line = (f"{load}; detector.scan(Path('{path}'), runtime)" for path in (short, long))
    yield bench.call_row("The detector, 60 minutes", warm_up, [line])
    for path, length in ((short, "a minute"), (long, "60 minutes")):
        times = [bench.run(release, "audio", "timeline", path) for release in bench.releases]
        yield Row(f"`audio timeline`, {length}", "Command", *times)


def write_mixed_corpus(data, folder):
    """Three sets' clips, whose speakers and uploaders are dealt into groups. The targets have the forms of EAT's."""
    rows = []
    for name, table, file, group, kind in (
        ("emodb4/audio", "../labels.csv", "file_name", "subject_id", "emotion"),
        ("everyday-sounds", "sounds.csv", "file", "group", "sound"),
        ("kitchen-sounds", "labels.csv", "file", "group", "sound"),
    ):
        lines = (data / name / table).read_text().splitlines()
        for row in csv.DictReader(lines, delimiter=";" if ";" in lines[0] else ","):
            source = next((data / name).rglob(f"{row[file]}*"))
            target = folder / f"{len(rows):04}{source.suffix}"
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            code, level = zlib.crc32(row[kind].encode()), np.log10(soundfile.read(source)[0].std())
            rows.append([target.name, name + row[group], "abcdefg"[code % 7], "xy"[code // 7 % 2], f"{level:.2f}"])
    sources = sorted({row[1] for row in rows})
    lines = [",".join([file, f"g{sources.index(source) % GROUPS}", *labels]) for file, source, *labels in rows]
    (folder / "labels.csv").write_text("\n".join(["file,speaker,kind,half,level", *lines]))
    return folder


def loso(bench):
    """Both releases score the same fp32 features. 0.2.0 writes a list of its own for them."""
    corpus = write_mixed_corpus(bench.data, bench.work / "mixed")
    ours = bench.work / "new"
    theirs = bench.folder / "old"
    bench.run(None, "audio", "extract", corpus, "--precision", "fp32", out=ours)
    (bags,) = ours.glob("*/bags-*")
    (theirs / bags.parent.name).mkdir(parents=True)
    (theirs / bags.relative_to(ours)).symlink_to(bags)
    bench.run(bench.old, "audio", "extract", corpus, out=theirs)
    times = bench.run(bench.old, "audio", "loso", theirs), bench.run(None, "audio", "loso", ours)
    yield Row(f"`audio loso`, 1,355 clips in {GROUPS} groups, three targets", "Command", *times, "0.2.0")


JOBS = (vgg16, alexnet, whisper, wav2vec2, one_clip, detector, loso)
