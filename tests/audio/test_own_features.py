"""Own encoders, ready arrays and feature tables, from extraction to prediction."""

import json
import os
import threading
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import soundfile
from distributed import LocalCluster

from dietsense import audio
from dietsense.audio.decoding import load_clip
from dietsense.audio.training import novelty
from dietsense.demo.sounds import sound
from dietsense.errors import DietsenseError, InputError, UsageError, WeightsError
from dietsense.networks.own import EncoderError
from dietsense.runtime import Runtime
from tests.helpers import read_csv, save_table

FOOD = audio.Design(targets=["food_type"], pooling=audio.Pooling("mean-std"), c=0.01)
FIXTURES = Path(__file__).parents[1] / "fixtures"


def make_encoder(**attributes):
    """The class is local, so that it reaches workers by value, as a script's or a notebook's does."""

    class Bands:
        rate = 16000
        width = 20
        floor = 1e-4

        def encode(self, samples):
            slices = np.resize(samples, (max(1, len(samples) // 400), 400))
            spectra = np.abs(np.fft.rfft(slices))[:, :200]
            return self.finish(np.log(spectra.reshape(len(slices), 20, 10).mean(axis=2) + self.floor))

        def finish(self, frames):
            return frames

    encoder = Bands()
    vars(encoder).update(attributes)
    return encoder


def one_vector():
    return make_encoder(finish=lambda frames: frames.mean(axis=0))


def arrays_of(corpus, encoder, pattern="*.wav"):
    return {file.name: encoder.encode(load_clip(file, 16000)) for file in sorted(corpus.glob(f"audio/{pattern}"))}


def answers(results):
    return {Path(row["file"]).name: row for row in results.metrics["predictions"] if "test" in Path(row["file"]).name}


def assert_same_answers(first, second):
    assert answers(first).keys() == answers(second).keys() and len(answers(first)) == 14
    for clip, row in answers(first).items():
        assert answers(second)[clip]["p_Apple"] == pytest.approx(row["p_Apple"], abs=1e-5)
        assert answers(second)[clip]["prediction"] == row["prediction"]


@pytest.fixture(autouse=True)
def _no_detector(monkeypatch):
    monkeypatch.setattr(novelty, "heard_share", lambda *_: 0.0)


@pytest.fixture
def labels(eat):
    first, second = ((eat / f"labels/synthetic_{part}.csv").read_text().splitlines() for part in ("train", "test"))
    Path("labels.csv").write_text("\n".join(first + second[1:]))
    return "labels.csv"


@pytest.mark.parametrize(("encoder", "pooling"), [(make_encoder(), "random"), (one_vector(), "mean-std")])
def test_an_own_encoder_goes_from_extraction_to_a_timeline(encoder, pooling, eat, run):
    (features,) = audio.extract(eat, encoder).sets
    expected = encoder.encode(load_clip(eat / "audio/train_001.wav", 16000))
    np.testing.assert_allclose(features.frames("audio/train_001.wav"), np.atleast_2d(expected), rtol=1e-6)
    assert (features.name, features.default_pooling, audio.extract(eat, encoder).encoded) == ("own-Bands", pooling, 0)
    assert audio.loso("features", FOOD).metrics["targets"]["food_type"]["uar"] > 0.8
    _, trained = audio.train("features", FOOD, out="model")
    model, runtime = audio.AudioModel.load("model"), Runtime(encoders=[encoder])
    assert model.training.clip_seconds == 2
    assert_same_answers(trained, audio.predict(model, eat, runtime=runtime))
    soundfile.write("r.wav", np.concatenate([np.zeros(64000), sound("Crisp", 8, 1, np.random.default_rng(0))]), 16000)
    (episode,) = audio.timeline(model, "r.wav", runtime=runtime).metrics["episodes"]
    assert (episode["label"], episode["start"]) == ("Crisp", pytest.approx(4, abs=1))
    for command in ("predict", "timeline"):  # though the cache holds what they need
        said = run("audio", command, "model r.wav", status=2).err
        assert said.count("\n") == 1 and "Runtime(encoders=[" in said
    assert __name__.rpartition(".")[2] not in Path("model/model.json").read_text()


def test_a_changed_encoder_is_never_served_what_was_stored(eat):
    def quieter_long_clips(frames):
        return frames - (len(frames) == 80)  # the corpus's length, which no probe has

    (first,) = audio.extract(eat, make_encoder()).sets
    model, trained = audio.train(first, FOOD)
    assert_same_answers(trained, audio.predict(model, eat, runtime=Runtime(encoders=[make_encoder()])))
    changed = make_encoder(finish=quieter_long_clips)
    (second,) = audio.extract(eat, changed).sets
    np.testing.assert_allclose(second.frames("audio/test_001.wav"), first.frames("audio/test_001.wav") - 1, atol=1e-5)
    again = audio.predict(model, eat, runtime=Runtime(encoders=[changed]))
    assert answers(again)["test_001.wav"]["p_Apple"] != pytest.approx(answers(trained)["test_001.wav"]["p_Apple"])
    other = Runtime(encoders=[make_encoder(floor=0.1)])
    with pytest.raises(WeightsError, match="not the one that the model was trained with"):
        audio.predict(model, eat, runtime=other)
    with pytest.raises(WeightsError, match="not the one"):
        model.predict(np.ones(16000), 16000, runtime=other)


@pytest.mark.parametrize(
    ("finish", "said"),
    [
        (lambda frames: frames * np.nan, r"test sound: The encoder 'Bands' returned NaN"),
        (lambda frames: frames * (np.nan if len(frames) == 80 else 1), r"test_001\.wav: .* returned NaN"),
        (lambda frames: frames[:, : 19 if len(frames) == 80 else 20], r"test_001\.wav: .*\(80, 19\), but .* width 20"),
        (lambda frames: frames.T, r"\(20, 40\), but"),
    ],
)
def test_what_cannot_be_features_stops_in_one_line(finish, said, eat):
    with pytest.raises(EncoderError, match=f"^[^\n]*{said}[^\n]*$"):
        audio.extract(eat, make_encoder(finish=finish))


def test_two_encoders_need_two_names(eat):
    with pytest.raises(UsageError, match="Two feature sets would be called own-Bands"):
        audio.extract(eat, [make_encoder(), one_vector()])
    sets = audio.extract(eat, [make_encoder(step=0.025), make_encoder(name="floored", floor=1)]).sets
    assert [(features.name, features.settings.hop) for features in sets] == [("own-Bands", 0.025), ("own-floored", 1)]


@pytest.mark.slow
def test_workers_get_the_encoder_with_their_task(eat):
    encoder = make_encoder()
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        runtime = Runtime("cpu", scheduler=cluster.scheduler_address, encoders=[encoder])
        (features,) = audio.extract(eat, encoder, runtime=runtime).sets
        model, trained = audio.train(features, FOOD)
        with patch.dict(os.environ, DIETSENSE_CACHE=str(Path("cache").absolute())):
            assert_same_answers(trained, audio.predict(model, eat, runtime=runtime))
        with pytest.raises(DietsenseError, match="cannot be sent to the workers"):
            audio.extract(eat, make_encoder(name="locked", lock=threading.Lock()), runtime=runtime)
    for name, expected in arrays_of(eat, encoder).items():
        np.testing.assert_allclose(features.frames(f"audio/{name}"), expected, rtol=1e-6)


@pytest.mark.parametrize("encoder", [make_encoder(), one_vector()])
def test_arrays_score_as_their_encoder_does(encoder, eat, labels):
    arrays = arrays_of(eat, encoder)
    design = audio.Design(labels, "food_type", pooling=audio.Pooling("mean-std"), c=0.01)
    own, stored = audio.extract(eat, [encoder, arrays]).sets
    assert stored.default_pooling == own.default_pooling
    _, expected = audio.train(own, FOOD)
    for features, its_design in ((arrays, design), (stored, FOOD)):
        assert audio.loso(features, its_design).metrics["targets"] == audio.loso(own, FOOD).metrics["targets"]
        _, trained = audio.train(features, its_design, out="model", force=True)
        assert_same_answers(expected, trained)
        predicted = audio.predict(audio.AudioModel.load("model"), arrays, labels=labels)
        assert_same_answers(expected, predicted)
        assert predicted.metrics["targets"]["food_type"]["clips"] == 14  # and not those of training


def test_stored_arrays_follow_their_values_and_account_for_every_clip(eat):
    arrays = arrays_of(eat, one_vector())
    audio.extract(eat, arrays)
    arrays = {Path(name): vector + 1 for name, vector in arrays.items()}
    arrays["stranger.wav"] = arrays.pop(Path("test_002.wav"))
    extraction = audio.extract(eat, arrays)
    np.testing.assert_allclose(extraction.sets[0].frames("audio/test_001.wav")[0], arrays[Path("test_001.wav")], 1e-6)
    assert (extraction.failed, list(extraction.left_out)) == ({"audio/test_002.wav": "has no array"}, ["stranger.wav"])


@pytest.mark.parametrize(
    ("arrays", "said"),
    [({"a": [1, 2], "b": [1, 2, 3]}, "of b holds the shape"), ({"a": [np.inf]}, "of a holds NaN"), ({}, "no arrays"),
     ({0: [1.0]}, "names of their clips")],
)  # fmt: skip
def test_bad_arrays_get_one_line(arrays, said):
    with pytest.raises(DietsenseError, match=said):
        audio.loso(arrays)


@pytest.mark.parametrize("table", ["frames.csv", "frames.arff"])
def test_an_exported_table_trains_the_model_of_its_feature_set(table, eat, run):
    (features,) = audio.extract(eat, make_encoder()).sets
    audio.export(features, table)
    options = "--target food_type --words 40 --assignments 3 --c 0.01"
    run("audio train features", options, "--out direct")
    run("audio train", table, options, "--out model")
    scores = run("audio predict model", table, "--out again --json").json["targets"]["food_type"]
    assert Path("model/submission.csv").read_text() == Path("direct/submission.csv").read_text()
    assert read_csv("model/predictions.csv") == read_csv("direct/predictions.csv")
    assert read_csv("again/predictions.csv")[:14] == read_csv("direct/predictions.csv")
    assert scores["clips"] == 14
    for words in (["predict model", eat], ["predict model", eat / "audio/test_001.wav"], ["timeline model", eat]):
        assert "learnt from ready features" in run("audio", *words, status=2).err
    with pytest.raises(UsageError, match="cannot encode sound"):
        audio.AudioModel.load("model").predict(np.ones(16000), 16000)


def test_a_test_table_goes_by_its_columns_names(eat, labels, run):
    vectors = arrays_of(eat, one_vector())
    foods = {row.split(";")[0] + ".wav": row.split(";")[2] for row in Path(labels).read_text().splitlines()[1:]}
    codes = sorted(set(foods.values()))
    rows = [["name", *(f"band{band}" for band in range(20)), "code", "food"]]
    rows += [[clip, *vector, codes.index(foods[clip]), foods[clip]] for clip, vector in vectors.items()]
    header, test = rows[0], rows[1:15]
    run("audio train", save_table("train", [header, *rows[15:]]), "--target food --c 0.01 --out model")
    assert json.loads(Path("model/model.json").read_text())["ready"] == [{"width": 20, "columns": header[1:21]}]
    scored = run("audio predict model", save_table("test", [header, *test]), "--out scored --json").json
    assert scored["targets"]["food"]["uar"] > 0.8
    shuffled = [[row[0], *row[20:0:-1]] for row in (header, *test)]
    run("audio predict model", save_table("withheld", shuffled), "--out withheld")
    assert Path("withheld/submission.csv").read_text() == Path("scored/submission.csv").read_text()
    model = audio.AudioModel.load("model")
    assert audio.predict(model, vectors).metrics["predictions"][:14] == scored["predictions"]
    assert "lacks features that the model learnt from: band0." in (
        run("audio predict model", save_table("narrow", [row[:-1] for row in shuffled]), status=1).err
    )
    with pytest.raises(InputError, match="has 3 features, but the model learnt from 20"):
        audio.predict(model, {"a.wav": [1, 2, 3]})


def test_arrays_fuse_with_a_feature_set(eat):
    (features,) = audio.extract(eat, make_encoder()).sets
    sources = [features, arrays_of(eat, one_vector())]
    model, trained = audio.train(sources, FOOD)
    assert_same_answers(trained, audio.predict(model, sources))
    with pytest.raises(InputError, match="arrays is not a set of own-Bands"):
        audio.predict(model, sources[::-1])


@pytest.mark.parametrize("command", ["train --out model", "loso"])
def test_tables_of_different_clips_are_not_taken_for_a_fusion(command, run):
    def table(name):
        rows = [[f"{name}{clip}.wav", clip * 0.37, f"s{clip % 3}", "AB"[clip % 2]] for clip in range(12)]
        return save_table(name, [["name", "neuron_0", "speaker", "food"], *rows])

    said = run("audio", command, table("first"), table("second"), "--target food", status=1).err
    assert "have no clip in common" in said and "`audio predict`" in said


def test_models_of_format_4_predict_what_they_did():
    expected = json.loads((FIXTURES / "format-4/answers.json").read_text())
    samples, rate = soundfile.read(FIXTURES / "inputs/usual.flac")
    own = audio.AudioModel.load(FIXTURES / "format-4/own-model")
    prediction = own.predict(samples, rate, runtime=Runtime(encoders=[make_encoder()]))
    assert prediction.probabilities == pytest.approx(expected["own-model"], abs=1e-4)
    table = audio.AudioModel.load(FIXTURES / "format-4/table-model")
    (row,) = audio.predict(table, {"a.wav": np.linspace(-3, 0, 20)}).metrics["predictions"]
    assert row == pytest.approx(expected["table-model"], abs=1e-4)
