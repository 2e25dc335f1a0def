"""Once the weights are on disk, no command opens a connection. Telemetry is off, whatever the user chose."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from dietsense.demo.study import MEALS, write_study
from dietsense.networks.weights import fetch
from tests.helpers import DISHES

#: As `sitecustomize`, it also holds in any process that a command starts. Nothing gets past it to the network.
GUARD = """
import os, socket

def refuse(*arguments, **options):
    with open(os.environ["ATTEMPTS"], "a") as attempts:
        print(arguments, file=attempts)
    raise OSError("this test allows no connection")

class Socket(socket.socket):
    connect = connect_ex = sendto = refuse

socket.socket, socket.getaddrinfo, socket.gethostbyname = Socket, refuse, refuse
"""
SCRIPT = """
import contextlib, socket, sys
from dietsense.cli.main import main
for line in sys.argv[1:]:
    words = line.split()
    if not line.startswith("nutrition lookup"):
        words.append("--quiet")
    try:
        main(words)
    except SystemExit as stop:
        assert not stop.code, line
assert "openvino.frontend.pytorch" in sys.modules, "no network was converted"
assert not [name for name in sys.modules if name.startswith("openvino_telemetry")]
with contextlib.suppress(OSError):
    socket.create_connection(("127.0.0.1", 9))
"""


@pytest.mark.weights
def test_no_command_opens_a_connection_and_each_says_what_ran(eat, plates, alexnet_weights):
    for net in ("dinov2", "siglip2", "siglip2-tokenizer", "whisper-tiny"):
        fetch(net, None)
    write_study(Path("study"), meals=MEALS[:2])
    for name, target in (("eat", eat), ("plates", plates), ("lunch.jpg", DISHES[0]), ("alexnet.pth", alexnet_weights)):
        Path(name).symlink_to(target)
    Path("sitecustomize.py").write_text(GUARD)
    Path("home/intel").mkdir(parents=True)
    Path("home/intel/openvino_telemetry").write_text("1")  # a user who has opted in
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "TF_BUILD", "JENKINS_URL")}
    environment |= {"HOME": str(Path("home").absolute()), "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    environment |= {"PYTHONPATH": str(Path.cwd()), "ATTEMPTS": str(Path("attempts").absolute())}
    photo_networks = {"dinov2", "siglip2"}
    networks = {
        "audio loso": {"whisper-tiny"},
        "audio train --target food_type": {"whisper-tiny"},
        "audio predict 1 eat/audio/test_001.wav": {"whisper-tiny"},
        "audio timeline eat/audio/test_001.wav": {"detector"},
        "vision predict lunch.jpg --food a_name_that_is_new": photo_networks,
        "vision evaluate plates": photo_networks,
        "nutrition predict lunch.jpg": photo_networks,
        "diary study": photo_networks | {"detector"},
    }
    lines = [
        "audio extract eat --net whisper-tiny",
        "audio extract eat/audio/test_001.wav --net alexnet --weights alexnet.pth --bands 99 --out converted",
        "nutrition lookup rice",
        *(f"{line} --out {number}" for number, line in enumerate(networks)),
    ]
    done = subprocess.run([sys.executable, "-c", SCRIPT, *lines], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (deliberate_attempt,) = Path("attempts").read_text().splitlines()
    assert deliberate_attempt.startswith("('127.0.0.1', 9")
    assert [path.name for path in Path("home/intel").iterdir()] == ["openvino_telemetry"]
    for number, expected in enumerate(networks.values()):
        engines = json.loads(Path(str(number), "run.json").read_text())["engines"]
        assert engines.keys() == expected
        assert all(record.keys() == {"engine", "device", "precision", "floats"} for record in engines.values())
