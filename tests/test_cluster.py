import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from dietsense import audio, vision
from dietsense.errors import DietsenseError
from dietsense.runtime import Runtime
from tests.helpers import PAPER, toy_features


def test_dask_gives_the_in_process_result_though_a_worker_is_killed(eat, eat_features, plates, monkeypatch, new_cache):
    photos = plates / "Images/img_dir/test"
    expected = vision.predict(photos, "alone").metrics["photos"]
    monkeypatch.setenv("DIETSENSE_CACHE", new_cache(Path("cache").absolute()))
    # Dask sets OMP_NUM_THREADS in this process, which must not reach later tests.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        with Client(cluster) as client:
            victim, _ = map(psutil.Process, client.run(os.getpid).values())

        def kill_part_way(stage, done, total):
            if done == 5 and stage.startswith("Encoding with"):
                victim.kill()

        runtime = Runtime("cpu", scheduler=cluster.scheduler_address, progress=kill_part_way)
        (features,) = audio.extract(eat, audio.FeatureSettings("whisper-tiny"), runtime=runtime).sets
        assert not victim.is_running()
        design = audio.Design(targets=["food_type", "likability"], pooling=audio.Pooling("random", 50, 5))
        assert audio.loso(eat_features, design, runtime=runtime).metrics == audio.loso(eat_features, design).metrics
        shared = audio.Design(pooling=audio.Pooling("random", 300, 7))
        assert audio.loso(toy_features(), shared, runtime=runtime).metrics == audio.loso(toy_features(), shared).metrics
        spread = vision.predict(photos, "spread", runtime=runtime)
    assert features.clips == eat_features.clips
    for clip in features.clips:
        np.testing.assert_allclose(features.frames(clip), eat_features.frames(clip), rtol=2e-3, atol=2e-3)
    assert spread.settings["encoded"] == 4
    for name, photo in spread.metrics["photos"].items():
        for spread_food, food in zip(photo["foods"], expected[name]["foods"], strict=True):
            assert dict(spread_food.pop("alternatives")) == pytest.approx(dict(food.pop("alternatives")), abs=1e-3)
            assert spread_food == pytest.approx(food, abs=1e-3)


def test_a_scheduler_that_goes_is_a_plain_error():
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        address = cluster.scheduler_address

        def close_part_way(stage, done, total):
            if done == 1:
                cluster.close()

        with pytest.raises(DietsenseError, match="has gone"):
            Runtime(scheduler=address, progress=close_part_way).map("Waiting", time.sleep, [0.2] * 50)


@pytest.mark.weights
def test_two_torchrun_processes_train_the_model_that_one_does(plates):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    launch += " -m dietsense.cli.main"
    options = "--preset paper --target rice --epochs 3 --finetune-epochs 1 --finetune-photos 2 --pool 50 --overlap 0"
    command = [
        sys.executable,
        *launch.split(),
        "vision",
        "train",
        plates,
        *f"{options} --device cpu --out model".split(),
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | loopback)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("validation F1") == 1
    assert [path.name for path in Path().iterdir()] == ["model"]
    together = vision.VisionModel.load("model")
    alone, _ = vision.train(plates, ["rice"], replace(PAPER, finetune_epochs=1), runtime=Runtime("cpu"))
    photo = min(plates.glob("Images/img_dir/test/*"))
    assert together.encoders[0].tuned
    assert together.predict(photo).probabilities == pytest.approx(alone.predict(photo).probabilities, abs=0.05)
