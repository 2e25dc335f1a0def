"""The demo: generate, extract, score, train, and build a diary, with the real pretrained networks."""

from pathlib import Path

from dietsense import audio, vision
from dietsense.demo.plates import write_foodseg
from dietsense.demo.sounds import write_eat_corpus
from dietsense.demo.study import write_study
from dietsense.diary import build_diary
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.storage.runs import check_out, run_folder

SYNTHETIC_NOTE = "SYNTHETIC DATA: generated sounds and drawn plates. The results show only that the tools run."


def run_demo(
    out: PathLike, *, seed: int = 0, force: bool = False, runtime: Runtime = DEFAULT_RUNTIME
) -> dict[str, Results]:
    """Returns each run's results by the name of its folder in `out`. The inputs go to `synthetic-data`."""
    unfinished = (Path(out) / "SYNTHETIC.txt").is_file() and not (Path(out) / "diary").exists()
    out = check_out(out, force or unfinished)
    corpus, photos, study = (out / "synthetic-data" / name for name in ("eat-layout", "foodseg-layout", "study"))
    with run_folder(out, force=True) as folder:
        (folder / "SYNTHETIC.txt").write_text(SYNTHETIC_NOTE + "\n", "utf-8")
        write_eat_corpus(folder / corpus.relative_to(out), seconds=1.2, seed=seed)
        write_foodseg(folder / photos.relative_to(out), seed=seed)
        write_study(folder / study.relative_to(out), seed=seed)
    runs: dict[str, Results] = {}

    def keep(name: str, results: Results, model: audio.AudioModel | vision.VisionModel | None = None) -> None:
        results.title += " (synthetic data)"
        results.notes.insert(0, SYNTHETIC_NOTE)
        with run_folder(out / name, force=True) as folder:
            results.write(folder)
            if model:
                model.write(folder)
        runs[name] = results

    networks = [audio.FeatureSettings("vgg16"), audio.FeatureSettings("whisper-tiny")]
    deep_spectrum, whisper = audio.extract(corpus, networks, out=out / "features", runtime=runtime).sets
    keep("audio-loso", audio.loso(deep_spectrum, audio.Design(seed=seed), runtime=runtime))
    ears, tested = audio.train(whisper, audio.Design(seed=seed), runtime=runtime)
    keep("audio-model", tested, ears)
    eyes, trained = vision.train(photos, recipe=vision.Recipe(seed=seed), runtime=runtime)
    keep("vision-model", trained, eyes)
    keep("vision-evaluate", vision.evaluate(photos, eyes, seed=seed, runtime=runtime))
    keep("diary", build_diary(study, audio_model=ears, vision_model=eyes, runtime=runtime))
    return runs
