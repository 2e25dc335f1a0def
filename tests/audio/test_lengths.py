"""A model trained on clips of one length must hold on clips of another."""

import numpy as np
import pytest
import soundfile

from dietsense import audio
from dietsense.audio.training.scaling import fit_scaling
from dietsense.demo.sounds import RATE, sound

FOODS = ("Apple", "Crisp", "Haribo", "No_Food")


@pytest.mark.parametrize("seconds", [0.8, 1.3, 2.7, 9.0])
def test_other_lengths_than_the_two_seconds_of_training(eat_model, seconds):
    model, random = audio.AudioModel.load(eat_model), np.random.default_rng(0)
    sounds = {food: sound(food, seconds, 1, random) for food in FOODS}
    for food, samples in sounds.items():
        soundfile.write(f"{food}.wav", samples, RATE, "FLOAT")
    rows = audio.predict(model, ".").metrics["predictions"]
    assert [row["prediction"] for row in rows] == list(FOODS)
    assert model.predict(sounds["Apple"], RATE).probabilities["Apple"] == pytest.approx(rows[0]["p_Apple"], abs=1e-3)


def test_moments_are_scaled_as_if_the_frames_had_been_standardised():
    random = np.random.default_rng(0)
    bags = (random.normal(size=(20, 30, 4)) * [1, 2, 5, 9] + random.normal(size=(20, 1, 4))).astype(np.float32)
    pooled = audio.MeanAndDeviation().transform(bags)
    mean, scale = fit_scaling([pooled], [True])
    factors = scale / np.tile(bags.reshape(-1, 4).std(axis=0), 2)
    np.testing.assert_allclose(factors, factors[0], rtol=1e-4)
    assert ((pooled - mean) / scale).var(axis=0).mean() == pytest.approx(1)
