"""Photos and sounds: only the diary's are given out, and each sound is the one that was asked for."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from dietsense.audio.decoding import load_clip
from dietsense.diary import assemble
from dietsense.diary.meals.episodes import Recording
from dietsense.review import ReviewServer
from dietsense.review.media import RATE, Media
from dietsense.storage.files import content_hash
from tests.helpers import encode_audio
from tests.reviewing import (
    DINNER,
    LUNCH,
    SHOTS,
    Reviewer,
)
from tests.studies import observed


def test_media_goes_only_by_an_id_that_the_diary_knows(reviewer):
    Image.new("RGB", (9, 9)).save("secret.jpg")
    key = reviewer.meal("12:00")["photos"][0]["id"]
    secret = Path("secret.jpg").resolve()
    for path in ("../secret.jpg", "..%2Fsecret.jpg", "%2E%2E/%2E%2E/secret.jpg", str(secret), LUNCH.name, "0" * 64):
        for route in ("", "photo/", "sound/", "outline/"):
            assert reviewer.send(f"{reviewer.url.path}{route}{path}")[0] in (308, 404)
    assert reviewer.send(f"sound/{key}?from=0&to=1")[0] == reviewer.send(f"outline/{key}/9/0")[0] == 404
    shutil.copyfile("secret.jpg", Path("study", LUNCH.name))
    assert "moved or changed" in reviewer.send(f"photo/{key}")[1]["error"]


@pytest.mark.parametrize("outside", ["../outside.jpg", "{}/outside.jpg"])
def test_a_diary_cannot_point_outside_its_study(outside):
    observations = observed(SHOTS)
    outside = outside.format(Path.cwd())
    Path("study", DINNER.name).rename("outside.jpg")
    files = [replace(file, name=outside) if file.name == DINNER.name else file for file in observations.files]
    observations.keys[outside] = key = observations.keys.pop(DINNER.name)
    with ReviewServer(assemble(replace(observations, files=files)).save("diary")) as opened:
        assert Reviewer(opened.url).send(f"photo/{key}")[0] == 404
        assert Reviewer(opened.url).send(f"photo/{observations.keys[LUNCH.name]}")[0] == 200


def test_a_sound_is_the_recordings_own_at_that_time(reviewer):
    (sound,) = reviewer.meal("16:00", "p02")["sounds"]
    played, rate = soundfile.read(io.BytesIO(reviewer.send(f"sound/{sound['id']}?from=41.5&to=43")[1]))
    original, _ = soundfile.read(next(Path("study/p02").glob("*.wav")), start=332_000, stop=344_000)
    assert (sound["from"], sound["to"], rate) == (5, 65, 16_000)
    assert np.corrcoef(played[::2], original)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("suffix", "codec"), [("m4a", "aac"), ("mp3", "libmp3lame"), ("ogg", "libopus"), ("flac", "flac")]
)
def test_seeking_gives_what_decoding_from_the_start_gives(suffix, codec):
    observations = observed(SHOTS)
    name = f"p02/long.{suffix}"
    noise = np.repeat(np.random.default_rng(0).normal(0, 0.1, 30_000), 32)
    path = encode_audio(Path("study", name), noise, 48_000, codec)
    whole = load_clip(path, RATE)
    observations.keys[name] = content_hash(path)
    observations.recordings[observations.keys[name]] = Recording(len(whole) / RATE, 20, [])
    part = Media(observations, Path("study").resolve()).samples(observations.keys[name], 12.5, 15)
    assert np.corrcoef(part, whole[200_000:240_000])[0, 1] > 0.9
